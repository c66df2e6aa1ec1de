/* The C ABI of strida: memory-bound tensor operators for CPUs and CUDA. Valid C99 and C++.
 *
 * Each operator has two functions. strida_X_query reports the result's shape and type and the
 * workspace size; it reads no tensor data, so data pointers may be NULL. strida_X runs it.
 *
 * Option structs and the context start with their own size, which the caller sets with sizeof.
 * They only grow, zero means the default in every other field, and NULL means all defaults.
 *
 * A call that fails has written nothing, but for strida_sample on a row that it cannot serve. Every
 * function may be called from many threads at once.
 */
#ifndef STRIDA_STRIDA_H_
#define STRIDA_STRIDA_H_

#include <stddef.h>
#include <stdint.h>

#define STRIDA_VERSION_MAJOR 0
#define STRIDA_VERSION_MINOR 3
#define STRIDA_VERSION_PATCH 0

/* A caller on Windows needs no attribute. The library's own build defines this to export. */
#ifndef STRIDA_API
#if defined(__GNUC__) && !defined(_WIN32)
#define STRIDA_API __attribute__((visibility("default")))
#else
#define STRIDA_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ---------------------------------------------------------------------------------- */

typedef int32_t strida_status;
enum {
  STRIDA_OK = 0,
  STRIDA_ERROR_TYPE = 1,      /* an element type or a device that the call cannot take */
  STRIDA_ERROR_VALUE = 2,     /* a shape, axis, option, pointer or overlap; a row to sample */
  STRIDA_ERROR_INDEX = 3,     /* a mesh index, a token id or a label out of range */
  STRIDA_ERROR_WORKSPACE = 4, /* the given workspace is smaller than the query's answer */
  STRIDA_ERROR_MEMORY = 5,    /* the call's own allocation failed */
  STRIDA_ERROR_DEVICE = 6,    /* CUDA is not built in, has no driver, or reported an error */
  STRIDA_ERROR_INTERNAL = 7   /* a defect in strida, or an exception out of the host's executor */
};

/* The message of this thread's latest failed call. Valid until its next failed call. */
STRIDA_API const char* strida_last_error(void);

/* ---- Tensors --------------------------------------------------------------------------------- */

#define STRIDA_MAX_RANK 8

/* DLPack's device types. Pinned memory counts as CPU memory, and managed memory as CUDA's. */
enum { STRIDA_CPU = 1, STRIDA_CUDA = 2, STRIDA_CUDA_HOST = 3, STRIDA_CUDA_MANAGED = 13 };

typedef struct strida_device {
  int32_t type;
  int32_t id;
} strida_device;

/* DLPack's type codes. */
enum {
  STRIDA_INT = 0,     /* 8, 16, 32 or 64 bits */
  STRIDA_UINT = 1,    /* 8, 16, 32 or 64 */
  STRIDA_FLOAT = 2,   /* 16, 32 or 64 */
  STRIDA_BFLOAT = 4,  /* 16 */
  STRIDA_COMPLEX = 5, /* 32, 64 or 128; for the operators that move, and from 64 those that add */
  STRIDA_BOOL = 6,    /* 8; any byte but 0 is true */
  STRIDA_FLOAT8_E4M3FN = 10, /* 8; it has no infinity, and saturates at 448 */
  STRIDA_FLOAT8_E5M2 = 12    /* 8 */
};

/* float32 is {STRIDA_FLOAT, 32, 1}. In an option, all zeros means the default type. */
typedef struct strida_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* always 1 */
} strida_dtype;

/* A borrowed view, laid out as DLPack's DLTensor. Inputs are never written. The first element lies
 * at data + byte_offset, aligned to its size (a complex one, to the size of its parts). */
typedef struct strida_tensor {
  void* data;
  strida_device device;
  int32_t ndim;
  strida_dtype dtype;
  const int64_t* shape;
  const int64_t* strides; /* in elements, of any sign; NULL means dense and row-major */
  uint64_t byte_offset;
} strida_tensor;

/* ---- Where a call runs ----------------------------------------------------------------------- */

/* A host's thread pool. `run` must call task(argument, lane) once for each lane in [0, lanes), and
 * return when all have returned. Any threads and any order will do: no lane waits for another. */
typedef struct strida_executor {
  size_t struct_size;
  void (*run)(void* state, int32_t lanes, void (*task)(void* argument, int32_t lane),
              void* argument);
  void* state;
  int32_t max_lanes; /* the most that one call may ask for; at least 1 */
  int32_t reserved;  /* zero */
} strida_executor;

#define STRIDA_FAULT_RECORD_SIZE 64

typedef struct strida_context {
  size_t struct_size;
  /* CUDA: the cudaStream_t to queue on. NULL is the legacy default stream. */
  void* stream;
  /* CPU: the threads to run on. NULL is strida's own pool. */
  const strida_executor* executor;
  /* Scratch memory on the tensors' device, of any alignment and contents. With it, a call allocates
   * nothing; with NULL, it allocates its own. */
  void* workspace;
  size_t workspace_size;
  /* CUDA: where a fault is recorded: STRIDA_FAULT_RECORD_SIZE bytes of device memory, aligned
   * to 8 and zeroed before the first use. NULL is one record per device, shared by the process. */
  void* fault_record;
} strida_context;

/* A query's answer. The caller sets struct_size. The workspace size holds for the same arguments
 * and the same number of threads or lanes, whatever the addresses and the layout of the result. */
typedef struct strida_plan {
  size_t struct_size;
  size_t workspace_size;
  strida_dtype dtype;
  int32_t ndim;
  int64_t shape[STRIDA_MAX_RANK];
} strida_plan;

#define STRIDA_MAX_RESULTS 6

typedef struct strida_result_plan {
  strida_dtype dtype;
  int32_t ndim;
  int64_t shape[STRIDA_MAX_RANK];
} strida_result_plan;

/* A plan that describes every result, in the order of the operator's arguments. Any query takes
 * one: set plan.struct_size to the size of this whole struct, and pass the address of `plan`. */
typedef struct strida_full_plan {
  strida_plan plan;
  int32_t result_count;
  int32_t reserved;
  strida_result_plan results[STRIDA_MAX_RESULTS];
} strida_full_plan;

/* ---- Reductions ------------------------------------------------------------------------------ */

typedef int32_t strida_reduction;
enum {
  STRIDA_SUM = 0,
  STRIDA_MEAN = 1,
  STRIDA_SUM_SQUARES = 2,
  STRIDA_PROD = 3,
  STRIDA_MIN = 4,
  STRIDA_MAX = 5,
  STRIDA_ARGMIN = 6,
  STRIDA_ARGMAX = 7,
  STRIDA_LOGSUMEXP = 8,
  STRIDA_ABS_MAX = 9,
  STRIDA_COUNT = 10, /* int64: the elements that are present and not NaN */
  STRIDA_VAR = 11,
  STRIDA_STD = 12
};

/* As axis_count: reduce every axis. A count of 0 reduces none. */
#define STRIDA_ALL_AXES (-1)

/* Several operators can leave elements out. `where` is a bool tensor that broadcasts to the input:
 * elements where it is false are absent. With `skipna`, so are NaNs. `bitmask` is int32 or uint32.
 * It broadcasts to the input but for at least ceil(n / 32) words on the last axis, where the input
 * has n elements: bit j of word i allows element 32i + j.
 *
 * `weights` are real numbers or bools that broadcast to x. But a vector of them runs along the
 * reduced axis if the call names exactly one, and must then have its length. */
typedef struct strida_reduce_options {
  size_t struct_size;
  int32_t keepdims;   /* keep each reduced axis, with extent 1 */
  strida_dtype dtype; /* the result type, unless the reduction picks or counts elements */
  const strida_tensor* where;
  const strida_tensor* weights; /* for SUM, MEAN, VAR and STD */
  double ddof; /* a variance or covariance without weights divides by the count minus this */
  int32_t skipna;
  int32_t reserved; /* zero */
  /* x lies in host memory, and its numbers have their bytes in the other order, as in a mapped FITS
   * file. The results are those of a dense copy with the same order of axes in memory. Not for
   * ARGMIN, ARGMAX and the operators of two inputs. */
  int32_t byte_swapped;
  int32_t also_reserved; /* zero */
} strida_reduce_options;

/* Negative axes count from the end. ARGMIN and ARGMAX take one axis or STRIDA_ALL_AXES. */
STRIDA_API strida_status strida_reduce_query(strida_reduction reduction, const strida_tensor* x,
                                             const int32_t* axes, int32_t axis_count,
                                             const strida_reduce_options* options,
                                             const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_reduce(strida_reduction reduction, const strida_tensor* x,
                                       const int32_t* axes, int32_t axis_count,
                                       const strida_tensor* out,
                                       const strida_reduce_options* options,
                                       const strida_context* context);

/* The number of present elements (int64), their mean and their variance, from one pass. The plan
 * describes `count`; a strida_full_plan describes all three. */
STRIDA_API strida_status strida_moments_query(const strida_tensor* x, const int32_t* axes,
                                              int32_t axis_count,
                                              const strida_reduce_options* options,
                                              const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_moments(const strida_tensor* x, const int32_t* axes,
                                        int32_t axis_count, const strida_tensor* count,
                                        const strida_tensor* mean, const strida_tensor* var,
                                        const strida_reduce_options* options,
                                        const strida_context* context);

/* The next three take two real tensors, which broadcast against each other and may differ in type.
 * The axes and `where` refer to their common shape, and `skipna` leaves out each pair that has a
 * NaN. The results have the type of the wider input's mean. */

/* The number of present pairs (int64), both means, both variances and the covariance, from one
 * pass. The plan describes `count`; a strida_full_plan describes all six. */
STRIDA_API strida_status strida_comoments_query(const strida_tensor* x, const strida_tensor* y,
                                                const int32_t* axes, int32_t axis_count,
                                                const strida_reduce_options* options,
                                                const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_comoments(const strida_tensor* x, const strida_tensor* y,
                                          const int32_t* axes, int32_t axis_count,
                                          const strida_tensor* count, const strida_tensor* mean_x,
                                          const strida_tensor* mean_y, const strida_tensor* var_x,
                                          const strida_tensor* var_y, const strida_tensor* cov,
                                          const strida_reduce_options* options,
                                          const strida_context* context);

STRIDA_API strida_status strida_cov_query(const strida_tensor* x, const strida_tensor* y,
                                          const int32_t* axes, int32_t axis_count,
                                          const strida_reduce_options* options,
                                          const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_cov(const strida_tensor* x, const strida_tensor* y,
                                    const int32_t* axes, int32_t axis_count,
                                    const strida_tensor* out, const strida_reduce_options* options,
                                    const strida_context* context);

/* Pearson's correlation: from -1 to 1, or NaN where x or y does not vary. */
STRIDA_API strida_status strida_corr_query(const strida_tensor* x, const strida_tensor* y,
                                           const int32_t* axes, int32_t axis_count,
                                           const strida_reduce_options* options,
                                           const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_corr(const strida_tensor* x, const strida_tensor* y,
                                     const int32_t* axes, int32_t axis_count,
                                     const strida_tensor* out, const strida_reduce_options* options,
                                     const strida_context* context);

/* The fields are as in strida_reduce_options. */
typedef struct strida_group_reduce_options {
  size_t struct_size;
  strida_dtype dtype;
  int32_t skipna;
  const strida_tensor* where;
  const strida_tensor* weights;
  double ddof;
} strida_group_reduce_options;

/* SUM, MEAN, COUNT, MIN, MAX, VAR or STD of the slices along `axis` that share a label. `labels` is
 * an integer vector as long as that axis, where the result has `size`. A negative label is
 * skipped. */
STRIDA_API strida_status strida_group_reduce_query(
    strida_reduction reduction, const strida_tensor* x, const strida_tensor* labels, int64_t size,
    int32_t axis, const strida_group_reduce_options* options, const strida_context* context,
    strida_plan* plan);
STRIDA_API strida_status strida_group_reduce(strida_reduction reduction, const strida_tensor* x,
                                             const strida_tensor* labels, int64_t size,
                                             int32_t axis, const strida_tensor* out,
                                             const strida_group_reduce_options* options,
                                             const strida_context* context);

/* ---- Selection ------------------------------------------------------------------------------- */

typedef struct strida_topk_options {
  size_t struct_size;
  int32_t smallest; /* select the smallest elements */
  int32_t unsorted; /* give the elements in ascending index order, not best first */
  /* Integers shaped like x without the axis: only that prefix of each row competes. */
  const strida_tensor* lengths;
  strida_dtype index_dtype; /* int64 or int32; by default, whichever of them `indices` has */
  int32_t reserved;         /* zero */
  const strida_tensor* where;
  const strida_tensor* bitmask; /* only if the axis is the last */
  int32_t skipna;
  int32_t also_reserved; /* zero */
} strida_topk_options;

/* The plan describes `values`. A strida_full_plan describes `indices` too. */
STRIDA_API strida_status strida_topk_query(const strida_tensor* x, int64_t k, int32_t axis,
                                           const strida_topk_options* options,
                                           const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_topk(const strida_tensor* x, int64_t k, int32_t axis,
                                     const strida_tensor* values, const strida_tensor* indices,
                                     const strida_topk_options* options,
                                     const strida_context* context);

typedef struct strida_topk_update_options {
  size_t struct_size;
  int32_t smallest;
  int32_t skipna;
  int64_t first_id; /* element j of a row has the id first_id + j */
  /* Instead: integer ids that broadcast to x. An element with a negative id is absent. An id above
   * INT64_MAX that `where` allows is an error; on CUDA, a recorded fault. */
  const strida_tensor* x_ids;
  const strida_tensor* where;
} strida_topk_update_options;

/* Merges the rows of x (its last axis) into the running best, in place. `values` has x's type and
 * `ids` is int64; both are shaped [..., k], best first. A slot with a negative id is empty. The
 * plan describes `values`; a strida_full_plan describes `ids` too. */
STRIDA_API strida_status strida_topk_update_query(const strida_tensor* values,
                                                  const strida_tensor* ids, const strida_tensor* x,
                                                  const strida_topk_update_options* options,
                                                  const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_topk_update(const strida_tensor* values, const strida_tensor* ids,
                                            const strida_tensor* x,
                                            const strida_topk_update_options* options,
                                            const strida_context* context);

typedef struct strida_kth_value_options {
  size_t struct_size;
  int32_t largest; /* count from the largest element */
  int32_t keepdims;
} strida_kth_value_options;

/* k counts from 1. */
STRIDA_API strida_status strida_kth_value_query(const strida_tensor* x, int64_t k, int32_t axis,
                                                const strida_kth_value_options* options,
                                                const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_kth_value(const strida_tensor* x, int64_t k, int32_t axis,
                                          const strida_tensor* out,
                                          const strida_kth_value_options* options,
                                          const strida_context* context);

/* The methods of numpy.quantile. */
enum {
  STRIDA_QUANTILE_LINEAR = 0,
  STRIDA_QUANTILE_LOWER = 1,
  STRIDA_QUANTILE_HIGHER = 2,
  STRIDA_QUANTILE_NEAREST = 3,
  STRIDA_QUANTILE_MIDPOINT = 4,
  STRIDA_QUANTILE_INVERTED_CDF = 5,
  STRIDA_QUANTILE_AVERAGED_INVERTED_CDF = 6,
  STRIDA_QUANTILE_CLOSEST_OBSERVATION = 7,
  STRIDA_QUANTILE_INTERPOLATED_INVERTED_CDF = 8,
  STRIDA_QUANTILE_HAZEN = 9,
  STRIDA_QUANTILE_WEIBULL = 10,
  STRIDA_QUANTILE_MEDIAN_UNBIASED = 11,
  STRIDA_QUANTILE_NORMAL_UNBIASED = 12
};

/* As q_count: q points to one number, and the result gets no axis for it. */
#define STRIDA_ONE_QUANTILE (-1)

typedef struct strida_quantile_options {
  size_t struct_size;
  int32_t method;
  int32_t keepdims;
  const strida_tensor* where;
  int32_t skipna;
  int32_t reserved; /* zero */
} strida_quantile_options;

/* `q` holds q_count numbers from 0 to 1 in host memory, which a query reads too. They make the
 * result's first axis. The median is the quantile 0.5. */
STRIDA_API strida_status strida_quantile_query(const strida_tensor* x, const double* q,
                                               int64_t q_count, const int32_t* axes,
                                               int32_t axis_count,
                                               const strida_quantile_options* options,
                                               const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_quantile(const strida_tensor* x, const double* q, int64_t q_count,
                                         const int32_t* axes, int32_t axis_count,
                                         const strida_tensor* out,
                                         const strida_quantile_options* options,
                                         const strida_context* context);

/* The fields are as in strida_quantile_options. */
typedef struct strida_group_quantile_options {
  size_t struct_size;
  int32_t method;
  int32_t skipna;
  const strida_tensor* where;
} strida_group_quantile_options;

/* The quantiles of the slices along `axis` that share a label. `labels` and `size` are as in
 * strida_group_reduce, and `q` as in strida_quantile. */
STRIDA_API strida_status strida_group_quantile_query(const strida_tensor* x,
                                                     const strida_tensor* labels, int64_t size,
                                                     const double* q, int64_t q_count, int32_t axis,
                                                     const strida_group_quantile_options* options,
                                                     const strida_context* context,
                                                     strida_plan* plan);
STRIDA_API strida_status strida_group_quantile(const strida_tensor* x, const strida_tensor* labels,
                                               int64_t size, const double* q, int64_t q_count,
                                               int32_t axis, const strida_tensor* out,
                                               const strida_group_quantile_options* options,
                                               const strida_context* context);

/* ---- Moving windows -------------------------------------------------------------------------- */

/* Position i of the result covers i - window + 1 to i along `axis`. `window` is 1 or more, and may
 * exceed the axis. NaNs, and places beyond the ends, are absent. The result has x's shape. */

typedef struct strida_moving_options {
  size_t struct_size;
  /* With fewer present, the result is NaN, unless it is a count. 0 to `window`; NULL is `window`.
   * It lies in host memory, and a query reads it too. */
  const int64_t* min_count;
  double ddof;      /* a variance divides by the count minus this */
  int32_t center;   /* position i covers i - window / 2 to i + (window - 1) / 2 */
  int32_t reserved; /* zero */
} strida_moving_options;

/* SUM, MEAN, VAR, STD, MIN, MAX or COUNT of each window. Floats keep their type, other types give
 * float64, and a count is int64. */
STRIDA_API strida_status strida_moving_query(strida_reduction reduction, const strida_tensor* x,
                                             int64_t window, int32_t axis,
                                             const strida_moving_options* options,
                                             const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_moving(strida_reduction reduction, const strida_tensor* x,
                                       int64_t window, int32_t axis, const strida_tensor* out,
                                       const strida_moving_options* options,
                                       const strida_context* context);

/* The fields are as in strida_moving_options and strida_quantile_options. */
typedef struct strida_moving_quantile_options {
  size_t struct_size;
  const int64_t* min_count;
  int32_t center;
  int32_t method;
} strida_moving_quantile_options;

/* The quantile q, from 0 to 1, of each window. Floats keep their type, and others give float64. */
STRIDA_API strida_status strida_moving_quantile_query(const strida_tensor* x, int64_t window,
                                                      double q, int32_t axis,
                                                      const strida_moving_quantile_options* options,
                                                      const strida_context* context,
                                                      strida_plan* plan);
STRIDA_API strida_status strida_moving_quantile(const strida_tensor* x, int64_t window, double q,
                                                int32_t axis, const strida_tensor* out,
                                                const strida_moving_quantile_options* options,
                                                const strida_context* context);

/* ---- Tokens ---------------------------------------------------------------------------------- */

/* A row of `logits` is its last axis. A setting is a tensor with one entry for each row: it
 * broadcasts to the logits' shape without that axis, or with an extent of 1 on it. One of rank 0
 * may lie in host memory, whatever the logits' device. */

/* The last four are settings. One that is out of range is an error. */
typedef struct strida_penalize_options {
  size_t struct_size;
  /* Integers, any number for each row, along the last axis. A negative id is padding. */
  const strida_tensor* history;
  /* Ids like those of `history`, and the floats to add to their tokens. Both or neither. */
  const strida_tensor* bias_ids;
  const strida_tensor* bias_values;
  const strida_tensor* prompt_length; /* integers: the prompt's part of `history`; NULL is 0 */
  const strida_tensor* repetition;    /* positive floats; NULL is 1 */
  const strida_tensor* frequency;     /* floats; NULL is 0 */
  const strida_tensor* presence;      /* floats; NULL is 0 */
} strida_penalize_options;

/* Adds the bias, and then applies the penalties for repetition, frequency and presence. `out` is
 * float64 if the logits are, else float32. Or it is the logits themselves, which then keep their
 * type, and of which only the named tokens are touched. */
STRIDA_API strida_status strida_penalize_query(const strida_tensor* logits,
                                               const strida_penalize_options* options,
                                               const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_penalize(const strida_tensor* logits, const strida_tensor* out,
                                         const strida_penalize_options* options,
                                         const strida_context* context);

typedef struct strida_log_probs_options {
  size_t struct_size;
  const strida_tensor* temperature; /* a setting: positive floats, others give NaN; NULL is 1 */
  const strida_tensor* where;
  const strida_tensor* bitmask;
} strida_log_probs_options;

/* log softmax(logits / temperature) at the integers `ids`, which are shaped like the logits without
 * the last axis, or with any extent on it. `out` is shaped like `ids`, and is float64 if the logits
 * are, else float32. A negative id gives 0, as does a bitmask's only token at temperature 0. */
STRIDA_API strida_status strida_log_probs_query(const strida_tensor* logits,
                                                const strida_tensor* ids,
                                                const strida_log_probs_options* options,
                                                const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_log_probs(const strida_tensor* logits, const strida_tensor* ids,
                                          const strida_tensor* out,
                                          const strida_log_probs_options* options,
                                          const strida_context* context);

/* The gradient of sum(upstream * log_probs) by the logits. `upstream` has the shape and the type of
 * the log-probabilities, and `out` those of the logits. */
STRIDA_API strida_status strida_log_probs_gradient_query(
    const strida_tensor* logits, const strida_tensor* ids, const strida_tensor* upstream,
    const strida_log_probs_options* options, const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_log_probs_gradient(const strida_tensor* logits,
                                                   const strida_tensor* ids,
                                                   const strida_tensor* upstream,
                                                   const strida_tensor* out,
                                                   const strida_log_probs_options* options,
                                                   const strida_context* context);

/* What a trainer asks of each row, from one read of it. `ids` has one id for each row, and the four
 * results have its shape. `log_probs` is as in strida_log_probs. `entropy`, in nats, and
 * `logsumexp` have its type. `rank` is the int64 number of present tokens whose logit is at least
 * the id's. A negative id gives four zeros. The plan describes `log_probs`; a strida_full_plan
 * describes all. */
STRIDA_API strida_status strida_token_scores_query(const strida_tensor* logits,
                                                   const strida_tensor* ids,
                                                   const strida_log_probs_options* options,
                                                   const strida_context* context,
                                                   strida_plan* plan);
STRIDA_API strida_status strida_token_scores(
    const strida_tensor* logits, const strida_tensor* ids, const strida_tensor* log_probs,
    const strida_tensor* entropy, const strida_tensor* logsumexp, const strida_tensor* rank,
    const strida_log_probs_options* options, const strida_context* context);

/* The gradient by the logits of the sum of the first three scores, each times its upstream tensor.
 * Those have the scores' shape and type, and NULL means zeros. `out` is like the logits. */
STRIDA_API strida_status strida_token_scores_gradient_query(
    const strida_tensor* logits, const strida_tensor* ids, const strida_tensor* log_probs_upstream,
    const strida_tensor* entropy_upstream, const strida_tensor* logsumexp_upstream,
    const strida_log_probs_options* options, const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_token_scores_gradient(
    const strida_tensor* logits, const strida_tensor* ids, const strida_tensor* log_probs_upstream,
    const strida_tensor* entropy_upstream, const strida_tensor* logsumexp_upstream,
    const strida_tensor* out, const strida_log_probs_options* options,
    const strida_context* context);

/* Whose order of cuts to follow. */
enum {
  STRIDA_CUTS_TRANSFORMERS = 0, /* temperature, top_k, top_p, min_p */
  STRIDA_CUTS_VLLM = 1,         /* temperature, min_p, top_k, top_p */
  STRIDA_CUTS_LLAMA_CPP = 2     /* top_k, top_p, min_p, temperature */
};

/* A row cannot be served if it has a NaN, no token left, or a setting out of range. It gets -1 and
 * NaN, and the other rows are written as usual. */
enum {
  STRIDA_SAMPLE_RAISE = 0, /* the first such row is an error; on CUDA, a recorded fault */
  STRIDA_SAMPLE_SKIP = 1   /* it is no error */
};

/* The first seven are settings. */
typedef struct strida_sample_options {
  size_t struct_size;
  const strida_tensor* temperature; /* floats from 0, which is greedy; NULL is 1 */
  const strida_tensor* top_k;       /* integers; NULL, 0 or less keeps all */
  const strida_tensor* top_p;       /* floats from 0 to 1; NULL is 1 */
  const strida_tensor* min_p;       /* floats from 0 to 1; NULL is 0 */
  const strida_tensor* seed;        /* integers */
  const strida_tensor* step;        /* integers; NULL is 0 */
  const strida_tensor* uniform;     /* floats in [0, 1), instead of a seed */
  const strida_tensor* where;
  const strida_tensor* bitmask;
  int32_t mode;
  int32_t order;
} strida_sample_options;

/* Draws a token from each row. `ids` is int64, and `log_probs` has the type that strida_log_probs
 * gives. The plan describes `ids`; a strida_full_plan describes both. */
STRIDA_API strida_status strida_sample_query(const strida_tensor* logits,
                                             const strida_sample_options* options,
                                             const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_sample(const strida_tensor* logits, const strida_tensor* ids,
                                       const strida_tensor* log_probs,
                                       const strida_sample_options* options,
                                       const strida_context* context);

/* The fields are as in strida_sample_options. */
typedef struct strida_kept_tokens_options {
  size_t struct_size;
  const strida_tensor* temperature;
  const strida_tensor* top_k;
  const strida_tensor* top_p;
  const strida_tensor* min_p;
  const strida_tensor* where;
  const strida_tensor* bitmask;
  int32_t order;
  int32_t reserved; /* zero */
} strida_kept_tokens_options;

/* The tokens that strida_sample would draw from, as an int32 bitmask whose spare bits are 0. A row
 * that it cannot serve keeps none. */
STRIDA_API strida_status strida_kept_tokens_query(const strida_tensor* logits,
                                                  const strida_kept_tokens_options* options,
                                                  const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_kept_tokens(const strida_tensor* logits, const strida_tensor* out,
                                            const strida_kept_tokens_options* options,
                                            const strida_context* context);

/* ---- Mesh indexing --------------------------------------------------------------------------- */

/* The positions to select on one axis: integers of shape [L], or [N, L] when batched. */
typedef struct strida_mesh_index {
  int32_t axis;
  strida_tensor positions;
} strida_mesh_index;

enum {
  STRIDA_MESH_RAISE = 0, /* a negative index wraps once; any other out of range is an error */
  STRIDA_MESH_SKIP = 1   /* an index outside [0, extent) is padding */
};

typedef struct strida_mesh_options {
  size_t struct_size;
  int32_t batched; /* axis 0 is a batch, and item n uses row n of each index */
  int32_t mode;
  const void* fill; /* take: one element of x's type in host memory, for padding; NULL is zero */
} strida_mesh_options;

/* Each plan gives the selection's shape. `values` broadcasts to it, and may lie in host memory,
 * whatever x's device, when it has one element. In an addition it may have any type that x's holds
 * exactly. */
STRIDA_API strida_status strida_mesh_take_query(const strida_tensor* x,
                                                const strida_mesh_index* index, size_t index_count,
                                                const strida_mesh_options* options,
                                                const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_mesh_take(const strida_tensor* x, const strida_mesh_index* index,
                                          size_t index_count, const strida_tensor* out,
                                          const strida_mesh_options* options,
                                          const strida_context* context);
STRIDA_API strida_status strida_mesh_set_query(const strida_tensor* x,
                                               const strida_mesh_index* index, size_t index_count,
                                               const strida_tensor* values,
                                               const strida_mesh_options* options,
                                               const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_mesh_set(const strida_tensor* x, const strida_mesh_index* index,
                                         size_t index_count, const strida_tensor* values,
                                         const strida_mesh_options* options,
                                         const strida_context* context);
STRIDA_API strida_status strida_mesh_add_query(const strida_tensor* x,
                                               const strida_mesh_index* index, size_t index_count,
                                               const strida_tensor* values,
                                               const strida_mesh_options* options,
                                               const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_mesh_add(const strida_tensor* x, const strida_mesh_index* index,
                                         size_t index_count, const strida_tensor* values,
                                         const strida_mesh_options* options,
                                         const strida_context* context);

/* ---- Lists of tensors ------------------------------------------------------------------------ */

typedef struct strida_check_non_finite_options {
  size_t struct_size;
  /* One real number, on the tensors' device or in host memory. With it, every finite element is
   * multiplied in place. */
  const strida_tensor* scale;
} strida_check_non_finite_options;

/* `out` is an int32 of rank 0. */
STRIDA_API strida_status strida_check_non_finite_query(
    const strida_tensor* tensors, size_t count, const strida_check_non_finite_options* options,
    const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_check_non_finite(const strida_tensor* tensors, size_t count,
                                                 const strida_tensor* out,
                                                 const strida_check_non_finite_options* options,
                                                 const strida_context* context);

/* `out` has rank 0, and is float64 if any tensor is, else float32. */
STRIDA_API strida_status strida_global_norm_query(const strida_tensor* tensors, size_t count,
                                                  const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_global_norm(const strida_tensor* tensors, size_t count,
                                            const strida_tensor* out,
                                            const strida_context* context);

enum {
  STRIDA_ORDER_C = 0, /* last axis fastest */
  STRIDA_ORDER_F = 1  /* first axis fastest */
};

typedef struct strida_flatten_options {
  size_t struct_size;
  int32_t order;
  /* The flat tensor's type. By default, the type it has; in flatten's query, the tensors' own. */
  strida_dtype dtype;
} strida_flatten_options;

/* Both plans describe the flat tensor. */
STRIDA_API strida_status strida_flatten_query(const strida_tensor* tensors, size_t count,
                                              const strida_flatten_options* options,
                                              const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_flatten(const strida_tensor* tensors, size_t count,
                                        const strida_tensor* out,
                                        const strida_flatten_options* options,
                                        const strida_context* context);
STRIDA_API strida_status strida_unflatten_query(const strida_tensor* flat,
                                                const strida_tensor* tensors, size_t count,
                                                const strida_flatten_options* options,
                                                const strida_context* context, strida_plan* plan);
STRIDA_API strida_status strida_unflatten(const strida_tensor* flat, const strida_tensor* tensors,
                                          size_t count, const strida_flatten_options* options,
                                          const strida_context* context);

/* ---- The process ----------------------------------------------------------------------------- */

#define STRIDA_MAX_THREADS 256

/* The size of strida's own pool, the caller included: 1 to STRIDA_MAX_THREADS. */
STRIDA_API strida_status strida_set_num_threads(int32_t count);
STRIDA_API strida_status strida_get_num_threads(int32_t* count);

/* Waits for the context's stream, or without a context for the whole device, then reports and
 * clears a recorded fault, with the status that the CPU would have given. A NULL device means every
 * CUDA device that strida has run on. For the CPU there is nothing to wait for. */
STRIDA_API strida_status strida_synchronize(const strida_device* device,
                                            const strida_context* context);

/* The strings live as long as the library. The caller sets struct_size. */
typedef struct strida_build_info {
  size_t struct_size;
  const char* version;
  const char* cpu_isa; /* in use: "sse2", "avx2", "avx512", "avx512_zen4" or "neon" */
  const char* cuda;    /* the toolkit's version, or NULL in a build without CUDA */
} strida_build_info;

STRIDA_API strida_status strida_get_build_info(strida_build_info* info);

#ifdef __cplusplus
}
#endif

#endif /* STRIDA_STRIDA_H_ */
