#include "ops/bad_row.hpp"

#include "core/error.hpp"

namespace strida {
namespace {

struct Complaint {
  const char* argument;
  const char* text;
};

Complaint complaint_for(DrawFault fault) {
  switch (fault) {
    case DrawFault::kTemperature:
      return {"temperature", "expected a finite number of 0 or more, got another"};
    case DrawFault::kTopP:
    case DrawFault::kMinP:
      return {fault == DrawFault::kTopP ? "top_p" : "min_p",
              "expected a number from 0 to 1, got another"};
    case DrawFault::kUniform:
      return {"uniform", "expected a number from 0 to below 1, got another"};
    case DrawFault::kNoRandomness:
      return {"seed", "expected a seed or `uniform` unless the temperature is 0, got neither"};
    case DrawFault::kNan:
      return {"logits", "expected numbers to sample from, got a NaN"};
    case DrawFault::kPromptLength:
      return {"prompt_length", "expected a length of 0 or more, got another"};
    case DrawFault::kRepetition:
      return {"repetition", "expected a finite number above 0, got another"};
    case DrawFault::kFrequency:
    case DrawFault::kPresence:
      return {fault == DrawFault::kFrequency ? "frequency" : "presence",
              "expected a finite number, got another"};
    case DrawFault::kNoToken:
    case DrawFault::kNone:
      break;
  }
  return {"logits", "expected a token to sample that is allowed and above -inf, got no token left"};
}

}  // namespace

void fail_bad_row(BadRow bad) {
  const auto [argument, text] = complaint_for(bad.fault());
  const bool may_skip = bad.fault() <= DrawFault::kNoToken;
  fail(STRIDA_ERROR_VALUE, argument, "%s in row %" PRId64 "%s", text, bad.row(),
       may_skip ? "; the mode \"skip\" lets such a row pass" : "");
}

}  // namespace strida
