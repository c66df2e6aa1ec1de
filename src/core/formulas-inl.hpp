// The list of the formulas. No guard and no namespace: see core/formulas.hpp.

// NOLINTBEGIN(readability-duplicate-include)
#include "core/exp_log-inl.hpp"
#include "core/folds/compensated-inl.hpp"
#include "core/folds/logsumexp-inl.hpp"
#include "core/folds/moments-inl.hpp"
#include "core/folds/product-inl.hpp"
// NOLINTEND(readability-duplicate-include)
