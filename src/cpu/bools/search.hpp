// The engine that finds the first true, or the first false, of long contiguous rows of bools. It
// stops reading a row there, which is all that an extreme of bools or its position needs.
#pragma once

#include "core/scalar.hpp"
#include "cpu/bools/tuning.hpp"
#include "cpu/runtime/team.hpp"

namespace strida::cpu {

class BoolSearch {
 public:
  enum class Answer : uint8_t {
    kPosition,  // an int64, which is 0 if the value is missing
    kExtreme,   // a bool: the value, or the other one if it is missing
  };

  struct Task {
    const std::byte* x;
    std::byte* out;
    const Axes<2>& rows;  // strides of x and out
    int64_t length;
    bool value;
    Answer answer;
  };

  static bool suits(DType dtype, int64_t length, int64_t stride) {
    return dtype == DType::kBool && stride == 1 && length >= tuning::bools::kLeastSearchedBools;
  }

  static double work(const Task& task) {
    return static_cast<double>(task.rows.count() * task.length);
  }

  BoolSearch(const Task& task, const Team& team) : task_(task), team_(team) {}

  static void slice(Arena& /*arena*/) {}
  static void slice_worker(Arena& /*arena*/) {}
  void run() const;

 private:
  int64_t find_with_all_workers(const std::byte* row) const;

  const Task& task_;
  const Team& team_;
};

}  // namespace strida::cpu
