#pragma once

#include <map>
#include <span>

#include "assay/inputs/samples.h"

namespace assay::metrics {

// The classes of samples, from a file or from the folders that they lie in.
class Labels {
 public:
  // Without a `file`, the folders under `root` are the classes, if every sample is in one.
  Labels(const Path& file, const Path& root, std::span<const inputs::Sample> samples);
  // For a table whose labels are no classes, but texts or amounts. of() then gives the numbers that cell() takes.
  Labels(Path file, Path root, bool is_one_file);

  [[nodiscard]] const std::string& cell(int64_t number) const { return cells_.at(number); }

  // One for each of the `rows` that the sample's file holds. Empty if no labels are known.
  [[nodiscard]] std::vector<int64_t> of(const std::string& sample, int64_t rows) const;

  // How many classes were numbered in the order of their names; 0 if the labels were numbers.
  [[nodiscard]] int64_t named_classes() const { return named_classes_; }

 private:
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> read_table(bool is_one_file,
                                                                            bool may_be_texts = false) const;
  void number(const std::vector<std::pair<std::string, std::string>>& pairs);

  Path file_, root_;
  std::map<std::string, std::vector<int64_t>> by_name_;  // a bare list has the name ""
  std::vector<std::string> cells_;
  int64_t named_classes_ = 0;
};

// The place of the 1, if all other values are 0.
std::optional<int64_t> one_hot_class(std::span<const double> row);

// An array's classes, or those of its rows if they are one-hot.
std::vector<int64_t> classes_listed_in(const Tensor& labels);

}  // namespace assay::metrics
