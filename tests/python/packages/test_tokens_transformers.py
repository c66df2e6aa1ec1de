"""strida.transformers, on a tiny model with random weights."""

import math

import pytest
import tokenizers
import torch
import transformers
from torch.testing import assert_close

import strida
from strida.transformers import generate

PROMPTS = torch.tensor([[0, 0, 5, 6], [1, 2, 3, 4]])
OPTIONS = {"attention_mask": (PROMPTS > 0).long(), "max_new_tokens": 8, "pad_token_id": 0}
REPORTS = {"return_dict_in_generate": True, "output_logits": True, "output_scores": True}


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 80, "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.3}
    config = transformers.GPT2Config(**sizes, bos_token_id=None, eos_token_id=None)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Others would only spin on so small a model.
    yield transformers.GPT2LMHeadModel(config).eval()
    torch.set_num_threads(threads)


@pytest.fixture
def configure(model, monkeypatch):
    def set_values(**values):
        for name, value in values.items():
            monkeypatch.setattr(model.generation_config, name, value)

    return set_values


@pytest.fixture(scope="module")
def tokenizer():
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{n}": n for n in range(80)}, "w1"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="w0")


def assert_drawn_as_by_sample(model, result, **settings):
    reported = model.compute_transition_scores(result.sequences, result.scores)
    for step, logits in enumerate(result.logits):
        ids, log_probs = strida.sample(logits, step=step, **settings)
        assert torch.equal(result.sequences[:, 4 + step], ids)
        assert torch.equal(reported[:, step], log_probs)


def test_each_token_and_score_is_that_of_sample(model, configure):
    configure(top_k=1, do_sample=True, renormalize_logits=True)
    settings = {"temperature": 1.5, "top_k": 20, "top_p": torch.tensor([0.5, 0.9]), "min_p": 0.1}
    result = generate(model, PROMPTS, seed=3, **settings, **OPTIONS, **REPORTS)
    assert_drawn_as_by_sample(model, result, seed=3, **settings)


@pytest.mark.parametrize("is_passed", [False, True], ids=["the model's", "passed"])
@pytest.mark.parametrize(
    ("config", "given", "expected"),
    [
        ({}, {}, {"temperature": 0}),
        ({"temperature": 3.0}, {"top_k": 5}, {"temperature": 0}),
        ({}, {"seed": 3}, {"top_k": 50}),
        (
            {"temperature": 3.0, "top_p": 0.8},
            {"seed": 3},
            {"temperature": 3, "top_k": 50, "top_p": 0.8},
        ),
        ({"do_sample": True, "top_k": 4, "min_p": 0.2}, {"seed": 3, "top_k": 0}, {"min_p": 0.2}),
        ({"do_sample": True, "top_p": 0.1}, {"seed": 3, "top_k": None, "top_p": None}, {}),
        ({"temperature": 3.0}, {"seed": 3, "temperature": None}, {"top_k": 50}),
        ({"do_sample": True, "typical_p": 0.1}, {"temperature": 0}, {"temperature": 0}),
        ({"do_sample": True}, {"do_sample": False, "seed": 3}, {"temperature": 0}),
    ],
)
def test_a_setting_that_is_left_out_is_the_configs(
    model, configure, config, given, expected, is_passed
):
    options = OPTIONS | REPORTS | given
    if is_passed:
        options["generation_config"] = transformers.GenerationConfig(**config)
    else:
        configure(**config)
    assert_drawn_as_by_sample(model, generate(model, PROMPTS, **options), seed=3, **expected)


@pytest.mark.parametrize("options", [{"do_sample": True}, {"temperature": 2.0}], ids=str)
def test_without_a_seed_pytorchs_generator_rules(model, options):
    def text(seed):
        torch.manual_seed(seed)
        return generate(model, PROMPTS, **options, **OPTIONS).tolist()

    assert text(1) == text(1) != text(2)


class Forced(transformers.StoppingCriteria):
    """Makes transformers go on with the given tokens, whichever it drew."""

    def __init__(self, sequences):
        self.sequences = sequences

    def __call__(self, input_ids, scores, **_):
        input_ids[:, -1] = self.sequences[:, input_ids.shape[1] - 1]
        return torch.zeros(len(input_ids), dtype=torch.bool)


def scores_of_transformers(model, sequences, **options):
    forced = transformers.StoppingCriteriaList([Forced(sequences)])
    return model.generate(PROMPTS, stopping_criteria=forced, **options, **OPTIONS, **REPORTS).scores


LATE = {
    "typical_p": 0.3,
    "epsilon_cutoff": 0.05,
    "eta_cutoff": 0.5,
    "watermarking_config": transformers.WatermarkingConfig(bias=4.0),
    **({"top_h": 0.4} if hasattr(transformers, "TopHLogitsWarper") else {}),
}
SYNTH_ID = transformers.SynthIDTextWatermarkingConfig(ngram_len=2, keys=[3, 1, 4])


@pytest.mark.parametrize(
    "late",
    [*({name: value} for name, value in LATE.items()), LATE, {"watermarking_config": SYNTH_ID}],
    ids=" ".join,
)
@pytest.mark.parametrize("is_configured", [False, True])
def test_the_draw_is_from_what_transformers_would_draw_from(model, configure, late, is_configured):
    options = {"temperature": 1.5, "top_k": 30, "top_p": 0.95, "repetition_penalty": 1.5}
    if is_configured:
        configure(**late)
    else:
        options |= late
    result = generate(model, PROMPTS, seed=3, **options, **OPTIONS, **REPORTS)
    reported = model.compute_transition_scores(result.sequences, result.scores)
    theirs = scores_of_transformers(model, result.sequences, do_sample=True, **options)
    for step, scores in enumerate(theirs):
        ids, log_probs = strida.sample(scores, seed=3, step=step)
        assert torch.equal(result.sequences[:, 4 + step], ids)
        assert_close(reported[:, step], log_probs)


def test_a_greedy_text_is_marked_too(model):
    options = OPTIONS | {"watermarking_config": LATE["watermarking_config"]}
    marked = generate(model, PROMPTS, temperature=0, **options)
    assert torch.equal(marked, model.generate(PROMPTS, do_sample=False, **options))
    assert not torch.equal(marked, generate(model, PROMPTS, temperature=0, **OPTIONS))


def test_each_row_keeps_its_own_settings_beside_other_warpers(model):
    options = OPTIONS | {"seed": 3, "typical_p": 0.3}
    heat, top_k = torch.tensor([0, 1.5]), torch.tensor([3, 9])
    both = generate(model, PROMPTS, temperature=heat, top_k=top_k, **options)
    assert torch.equal(both[0], model.generate(PROMPTS, **OPTIONS)[0])
    assert torch.equal(both[1], generate(model, PROMPTS, temperature=1.5, top_k=9, **options)[1])
    with pytest.raises(ValueError, match="shape"):
        generate(model, PROMPTS, top_k=top_k, num_return_sequences=2, **options)


def test_a_prompt_with_its_own_seed_goes_on_alike_in_a_padded_batch(model):
    both = generate(model, PROMPTS, seed=torch.tensor([7, 8]), **OPTIONS)
    alone = generate(model, PROMPTS[:1, 2:], seed=7, max_new_tokens=8)
    assert torch.equal(both[0, 2:], alone[0])


def test_several_sequences_for_a_prompt(model):
    several = generate(model, PROMPTS[1:], seed=3, num_return_sequences=3, max_new_tokens=8)
    assert torch.equal(several, generate(model, PROMPTS[[1, 1, 1]], seed=3, max_new_tokens=8))


def test_speculation_changes_no_token(model):
    options = {"seed": 3, "temperature": 0.3, "max_new_tokens": 8}
    prompt = PROMPTS[1:].repeat(1, 2)
    expected = generate(model, prompt, **options)
    assert torch.equal(generate(model, prompt, assistant_model=model, **options), expected)
    assert torch.equal(generate(model, prompt, prompt_lookup_num_tokens=2, **options), expected)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"cache_implementation": "paged"}, "paged"),
        ({"num_beams": 2}, "beam_search.*num_beams"),
        ({"num_beams": 2, "seed": 0}, "beam_sample.*num_beams"),
        ({"penalty_alpha": 0.6}, "contrastive_search.*penalty_alpha"),
        ({"dola_layers": "low", "seed": 0}, "dola_generation.*dola_layers"),
        ({"custom_generate": lambda model, input_ids, **_: input_ids}, "custom_generate"),
    ],
)
def test_other_modes_are_refused_by_name(model, options, name):
    with pytest.raises(ValueError, match=f"^generate: .*{name}"):
        generate(model, PROMPTS, **options, **OPTIONS)


def test_a_config_for_beam_search_is_refused_until_it_is_overruled(model, configure):
    expected = generate(model, PROMPTS, seed=0, **OPTIONS)
    configure(num_beams=3)
    with pytest.raises(ValueError, match="pass num_beams=1"):
        generate(model, PROMPTS, seed=0, **OPTIONS)
    assert torch.equal(generate(model, PROMPTS, seed=0, num_beams=1, **OPTIONS), expected)


def test_other_processors_come_first(model):
    banned = [transformers.SuppressTokensLogitsProcessor(list(range(25)))]
    options = OPTIONS | {"logits_processor": banned, "repetition_penalty": 2.0}
    greedy = model.generate(PROMPTS, do_sample=False, **options)
    assert torch.equal(generate(model, PROMPTS, temperature=0, **options), greedy)
    assert (greedy[:, 4:] >= 25).all() and len(banned) == 1


def test_a_row_without_a_token_is_an_error(model):
    with pytest.raises(ValueError, match=r"rows \[1\] at step 0"):
        generate(model, PROMPTS, top_p=torch.tensor([1.0, 2]), seed=0, **OPTIONS)


def grammar(input_ids, scores):
    """Allows the first row only the token 7, and then nothing. The second may take any but 7."""
    scores = scores.clone()
    scores[0], scores[1, 7] = -math.inf, -math.inf
    scores[0, 7] = 0 if input_ids.shape[1] == 4 else -math.inf
    return scores


@pytest.mark.parametrize("pad", [0, 1])
def test_a_finished_row_needs_no_token(model, pad):
    options = OPTIONS | {"seed": 0, "logits_processor": [grammar], "pad_token_id": pad}

    def has_seven(input_ids, scores):
        return input_ids[:, -1] == 7

    for ending in ({"eos_token_id": 7}, {"eos_token_id": 99, "stopping_criteria": [has_seven]}):
        assert generate(model, PROMPTS, **options, **ending)[0, 4:].tolist() == [7, *[pad] * 7]
    with pytest.raises(ValueError, match=r"rows \[0\] at step 1"):
        generate(model, PROMPTS, eos_token_id=99, **options)


def test_an_encoder_and_a_decoder():
    torch.manual_seed(0)
    sizes = {"vocab_size": 80, "d_model": 16, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0)
    model = transformers.T5ForConditionalGeneration(config).eval()
    result = generate(model, PROMPTS, seed=3, top_k=0, min_new_tokens=8, **OPTIONS, **REPORTS)
    for step, logits in enumerate(result.logits):
        expected = strida.sample(logits, seed=3, step=step, where=torch.arange(80) != 1).ids
        assert torch.equal(result.sequences[:, 1 + step], expected)


def test_a_streamer_gets_every_token(model, tokenizer):
    streamer = transformers.TextIteratorStreamer(tokenizer)
    text = generate(model, PROMPTS[1:], seed=3, max_new_tokens=8, streamer=streamer)
    assert "".join(streamer) == tokenizer.decode(text[0])


def test_a_pipeline(model, tokenizer):
    pipeline = transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")
    options = {"seed": 3, "temperature": 1.5, "top_k": 9, "max_new_tokens": 8}
    first, second = generate(pipeline, ["w1 w2 w3 w4"] * 2, return_tensors=True, **options)
    assert first[0]["generated_token_ids"] == generate(model, PROMPTS[1:], **options)[0].tolist()
    assert first != second
    assert pipeline.model is model and "generate" not in vars(model)
    with pytest.raises(TypeError, match=r"^generate: seed: expected a number"):
        generate(pipeline, ["w1", "w2"], seed=torch.arange(2))
