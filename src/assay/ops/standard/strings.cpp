#include "assay/tensor/strings.h"

#include <re2/re2.h>

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <set>

#include "assay/base/unicode.h"
#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

using Strings = std::vector<std::string>;

void require_strings(const ShapeContext& c) {
  if (c.common_dtype() != DType::kString) invalid_model("it takes strings, not {}", c.dtype(0));
}

void infer_string_concat(ShapeContext& c) {
  require_strings(c);
  c.set_type(DType::kString, broadcast(c.shape(0), c.shape(1)));
}

void evaluate_string_concat(EvalContext& c) {
  // A loop could otherwise double a string until the memory is full.
  constexpr size_t kLongest = 1 << 24;
  const Tensor a = broadcast_to(c.input(0).values, c.output_dims());
  const Tensor b = broadcast_to(c.input(1).values, c.output_dims());
  Strings joined;
  for (int64_t i = 0; i < a.size(); ++i) {
    if (joined.emplace_back(a.string_at(i) + b.string_at(i)).size() > kLongest)
      unsupported("it makes a string of over 16 MiB");
  }
  c.set_output(tensor_of_strings(a.dims(), joined));
}

// Without a delimiter, runs of spaces part the words, and those at the ends are dropped.
Strings split_string(std::string_view rest, std::string_view delimiter, int64_t most_cuts) {
  const bool at_spaces = delimiter.empty();
  if (at_spaces) rest = rest.substr(0, rest.find_last_not_of(' ') + 1);
  Strings parts;
  for (bool has_more = !rest.empty(); has_more;) {
    if (at_spaces) rest.remove_prefix(rest.find_first_not_of(' '));
    const size_t cut = std::ssize(parts) == most_cuts ? std::string_view::npos : rest.find(at_spaces ? " " : delimiter);
    parts.emplace_back(rest.substr(0, cut));
    has_more = cut != std::string_view::npos;
    if (has_more) rest.remove_prefix(cut + delimiter.size());
  }
  return parts;
}

void infer_string_split(ShapeContext& c) {
  require_strings(c);
  Shape shape = c.shape(0);
  c.set_type(DType::kInt64, shape, 1);
  shape.push_back(Dim::unknown());
  c.set_type(DType::kString, shape);
}

void evaluate_string_split(EvalContext& c) {
  const Tensor& x = c.input(0).values;
  const std::string delimiter = c.string("delimiter", "");
  const int64_t most_cuts = c.integer("maxsplit", -1);
  std::vector<Strings> rows;
  Dims counts;
  for (int64_t i = 0; i < x.size(); ++i) {
    counts.push_back(std::ssize(rows.emplace_back(split_string(x.string_at(i), delimiter, most_cuts))));
  }
  Dims dims = x.dims();
  dims.push_back(counts.empty() ? 0 : std::ranges::max(counts));
  require_memory_for(count_of(dims) * sizeof(std::string));
  Strings padded;
  for (Strings& row : rows) {
    row.resize(dims.back());
    padded.append_range(row);
  }
  c.set_output(tensor_of_strings(dims, padded));
  c.set_output(tensor_of(DType::kInt64, x.dims(), counts), 1);
}

// By Unicode's simple mapping, whatever the locale.
std::string in_case(const std::string& original, bool upper) {
  static const locale_t kUnicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);  // NOLINT(misc-misplaced-const)
  std::u32string characters = from_utf8(original);
  for (char32_t& each : characters) {
    if (kUnicode == nullptr && each > 127)
      unsupported("this machine has no C.UTF-8 locale to change a letter's case by");
    if (kUnicode == nullptr) each = upper ? std::towupper(each) : std::towlower(each);
    if (kUnicode != nullptr) each = upper ? ::towupper_l(each, kUnicode) : ::towlower_l(each, kUnicode);
  }
  return to_utf8(characters);
}

void infer_normalizer(ShapeContext& c) {
  require_strings(c);
  c.require_rank(0, 1, 2);
  if (c.rank(0) == 2) unify(c.shape(0)[0], 1, "the number of rows and 1");
  Shape shape(c.rank(0), 1);
  shape.back() = Dim::unknown();
  c.set_type(DType::kString, shape);
}

// Where every word is dropped, one empty string is left.
void evaluate_normalizer(EvalContext& c) {
  c.ignore("locale");
  const bool minds_case = c.flag("is_case_sensitive");
  const std::string change = c.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const auto key = [&](const std::string& word) { return minds_case ? word : in_case(word, false); };
  std::set<std::string> stops;
  for (const std::string& word : c.has("stopwords") ? c.strings("stopwords") : Strings()) stops.insert(key(word));
  Strings kept;
  for (int64_t i = 0; i < c.input(0).values.size(); ++i) {
    const std::string& word = c.input(0).values.string_at(i);
    if (!stops.contains(key(word))) kept.push_back(change == "NONE" ? word : in_case(word, change == "UPPER"));
  }
  if (kept.empty()) kept.emplace_back();
  Dims dims(c.rank(0), 1);
  dims.back() = std::ssize(kept);
  c.set_output(tensor_of_strings(dims, kept));
}

void infer_match(ShapeContext& c) {
  require_strings(c);
  c.set_type(DType::kBool, c.shape(0));
}

void evaluate_match(EvalContext& c) {
  const RE2 pattern(c.string("pattern"), RE2::Quiet);
  if (!pattern.ok()) invalid_model("its pattern is no regular expression: {}", pattern.error());
  Tensor matches = Tensor::uninitialized(DType::kBool, c.dims(0));
  for (int64_t i = 0; i < matches.size(); ++i) {
    matches.mutable_data<bool>()[i] = RE2::FullMatch(c.input(0).values.string_at(i), pattern);
  }
  c.set_output(std::move(matches));
}

const Register kStringsOps{
    Kind::kCompute,
    {
        {.name = "StringConcat", .since = 20, .infer = infer_string_concat, .evaluate = evaluate_string_concat},
        {.name = "StringSplit", .since = 20, .infer = infer_string_split, .evaluate = evaluate_string_split},
        {.name = "StringNormalizer", .since = 10, .infer = infer_normalizer, .evaluate = evaluate_normalizer},
        {.name = "RegexFullMatch", .since = 20, .infer = infer_match, .evaluate = evaluate_match},
    }};

}  // namespace
}  // namespace assay::ops
