#include "assay/metrics/labels.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/io/csv.h"
#include "assay/io/image_file.h"
#include "assay/io/tensor_file.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

// A spreadsheet may write 3 as 3.0.
std::optional<int64_t> index_in(const std::string& cell) {
  const double number = parse_number(cell).value_or(-1);
  return number >= 0 && number < 0x1p31 && number == std::floor(number) ? std::optional(std::llround(number))
                                                                        : std::nullopt;
}

std::optional<size_t> column_of(const std::vector<std::string>& heading,
                                std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    const auto found = std::ranges::find(heading, word, lowercase);
    if (found != heading.end()) return found - heading.begin();
  }
  return std::nullopt;
}

std::optional<size_t> label_column_of(const std::vector<std::string>& heading) {
  return column_of(heading,
                   {"label", "labels", "class", "class_id", "target", "category", "text", "transcript", "value"});
}

std::optional<size_t> name_column_of(const std::vector<std::string>& heading) {
  return column_of(heading, {"file", "filename", "file_name", "path", "image", "image_id", "name", "id"});
}

// A title or notes may stand above the heading.
size_t first_row_of(const std::vector<std::vector<std::string>>& rows) {
  constexpr size_t kMostAbove = 20;
  for (size_t i = 0; i < std::min(rows.size(), kMostAbove); ++i) {
    if (label_column_of(rows[i]) && name_column_of(rows[i])) return i;
  }
  return 0;
}

// Among numeric labels, a word that occurs only once is a typo. Accepting it would turn all labels into names, which
// are numbered in another order.
void reject_stray_words(const Path& file, const std::vector<std::pair<std::string, std::string>>& pairs) {
  std::map<std::string, int> words;
  for (const std::string& label : pairs | std::views::values) {
    if (!index_in(label)) ++words[label];
  }
  if (words.empty() || words.size() * 10 > pairs.size() || std::ranges::max(words | std::views::values) > 1) return;
  throw Error(Cause::kBadInput,
              text("{}: the labels are numbers, and \"{}\" is not", file.string(), words.begin()->first),
              "give that row the number of its class, or remove it");
}

}  // namespace

std::optional<int64_t> one_hot_class(std::span<const double> row) {
  const auto one = std::ranges::find(row, 1);
  return one != row.end() && std::ranges::count(row, 0) + 1 == std::ssize(row) ? std::optional(one - row.begin())
                                                                               : std::nullopt;
}

std::vector<int64_t> classes_listed_in(const Tensor& labels) {
  std::vector<int64_t> classes;
  if (labels.rank() == 2 && labels.dims()[1] > 1) {
    const std::vector<double> all = numbers_of(labels);
    for (const auto row : all | std::views::chunk(labels.dims()[1])) classes.push_back(one_hot_class(row).value_or(-1));
  }
  return classes.empty() || std::ranges::contains(classes, -1) ? integers_of(convert(labels, DType::kInt64)) : classes;
}

Labels::Labels(const Path& file, const Path& root, std::span<const inputs::Sample> samples) : file_(file), root_(root) {
  if (ending_of(file) == ".npy") {
    by_name_[""] = classes_listed_in(io::load_tensors(file).at(0).at(0).tensor);
  } else if (!file.empty()) {
    const auto pairs = read_table(samples.size() == 1);
    reject_stray_words(file_, pairs);
    number(pairs);
  } else {
    std::vector<std::pair<std::string, std::string>> pairs;
    std::set<std::string> folders;
    for (const inputs::Sample& sample : samples) {
      const Path inner = Path(sample.name).lexically_relative(root);
      if (!inner.has_parent_path()) return;
      pairs.emplace_back(inner, *folders.insert(inner.parent_path()).first);
    }
    if (folders.size() > 1) number(pairs);
  }
}

Labels::Labels(Path file, Path root, bool is_one_file) : file_(std::move(file)), root_(std::move(root)) {
  if (file_.empty()) return;
  for (const auto& [sample, cell] : read_table(is_one_file, true)) {
    by_name_[sample].push_back(std::ssize(cells_));
    cells_.push_back(cell);
  }
}

std::vector<std::pair<std::string, std::string>> Labels::read_table(bool is_one_file, bool may_be_texts) const {
  const std::vector<std::vector<std::string>> rows = io::load_csv(file_);
  if (rows.empty()) bad_input("{} holds no labels", file_.string());
  const size_t first = first_row_of(rows);
  const auto label_column = label_column_of(rows[first]);
  const auto name_column = name_column_of(rows[first]);
  // Where spaces part the cells, a text is all that follows the name.
  const bool has_words =
      may_be_texts && io::csv_separator(file_) == ' ' && !(label_column && *label_column + 1 < rows[first].size());
  const bool ends_in_number = parse_number(rows.back().back()).has_value() &&
                              std::ranges::all_of(rows, [&](const auto& row) { return row.size() == rows[0].size(); });
  const size_t after_name = is_one_file ? 0 : 1;
  const size_t label = label_column.value_or(has_words && !ends_in_number ? after_name : rows[0].size() - 1);
  const bool has_heading =
      label_column || name_column ||
      (rows.size() > 1 && label < rows[0].size() && !parse_number(rows[0][label]) && (!has_words || ends_in_number) &&
       parse_number(rows[1].back()) &&
       std::ranges::none_of(rows[0], [](const std::string& cell) { return io::is_image_file(cell); }));
  std::vector<std::pair<std::string, std::string>> pairs;
  for (size_t i = has_heading ? first + 1 : 0; i < rows.size(); ++i) {
    if (rows[i].size() <= std::max(label, name_column.value_or(0)))
      throw Error(Cause::kBadInput, text("{}: row {} has no label", file_.string(), i + 1),
                  "each row has a file's name and its class");
    std::string name = is_one_file || rows[first].size() == 1 ? "" : rows[i][name_column.value_or(label == 0 ? 1 : 0)];
    std::ranges::replace(name, '\\', '/');
    if (may_be_texts && !has_words && rows[i].size() > rows[first].size())
      throw Error(Cause::kBadInput, text("{}: row {} has more cells than the first", file_.string(), i + 1),
                  "put a text that holds the separator in double quotes");
    pairs.emplace_back(Path(name).lexically_normal(),
                       has_words ? join(std::span(rows[i]).subspan(label), " ") : rows[i][label]);
  }
  if (pairs.empty()) bad_input("{} holds no labels", file_.string());
  return pairs;
}

void Labels::number(const std::vector<std::pair<std::string, std::string>>& pairs) {
  const std::set<std::string> distinct(std::from_range, pairs | std::views::values);
  const std::vector<std::string> names(std::from_range, distinct);
  if (!std::ranges::all_of(names, [](const std::string& name) { return index_in(name).has_value(); }))
    named_classes_ = std::ssize(names);
  for (const auto& [sample, label] : pairs)
    by_name_[sample].push_back(named_classes_ > 0 ? std::ranges::lower_bound(names, label) - names.begin()
                                                  : index_in(label).value_or(0));
}

std::vector<int64_t> Labels::of(const std::string& sample, int64_t rows) const {
  if (by_name_.empty()) return {};
  const Path path(sample);
  for (const Path& key :
       {path.lexically_relative(root_), path.lexically_relative(file_.parent_path()), path.lexically_normal(),
        std::filesystem::absolute(path).lexically_normal(), path.filename(), path.stem(), Path()}) {
    const auto found = by_name_.find(key);
    if (found == by_name_.end()) continue;
    if (file_.empty()) return std::vector(rows, found->second[0]);
    if (std::ssize(found->second) == rows) return found->second;
    throw Error(Cause::kBadInput,
                text("{} has {} for the {} in {}", file_.string(), counted(std::ssize(found->second), "label"),
                     counted(rows, "sample"), sample),
                "a bare list of labels goes with one file that holds all the samples; else give each file's name "
                "before its class");
  }
  const std::vector<std::string> names(std::from_range, by_name_ | std::views::keys);
  throw Error(Cause::kBadInput, text("{} has no label for {}", file_.string(), sample),
              std::ranges::all_of(names, is_utf8)
                  ? "each row has a file's name and its class"
                  : "its names are in one of Windows' code pages, and it does not say which; save it as \"CSV UTF-8\"");
}

}  // namespace assay::metrics
