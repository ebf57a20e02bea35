#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/io/json.h"
#include "assay/io/properties.h"
#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Text that is read by connectionist temporal classification: a class for each frame, of which one is the blank.
namespace assay::metrics {
namespace {

using Symbols = std::vector<int64_t>;

template <class Item>
double edit_distance(const std::vector<Item>& a, const std::vector<Item>& b) {
  std::vector<size_t> costs(std::from_range, std::views::iota(size_t{0}, b.size() + 1));
  for (const Item& item : a) {
    size_t diagonal = costs[0]++;
    for (size_t j = 0; j < b.size(); ++j)
      diagonal =
          std::exchange(costs[j + 1], std::min({costs[j] + 1, costs[j + 1] + 1, diagonal + (item == b[j] ? 0 : 1)}));
  }
  return static_cast<double>(costs.back());
}

std::vector<Symbols> words_in(const Symbols& characters) {
  std::vector<Symbols> words;
  for (const auto word : characters | std::views::split(int64_t{' '})) {
    if (!word.empty()) words.emplace_back(std::from_range, word);
  }
  return words;
}

std::vector<std::string> symbol_lines(const std::string& content) {
  std::vector<std::string> lines = split(content, '\n');
  for (std::string& line : lines) std::erase(line, '\r');
  std::erase(lines, "");
  return lines;
}

// From --alphabet, a vocab.json beside the model, or PaddleOCR's characters in its metadata.
std::vector<std::string> stored_symbols(const Clues& clues) {
  Path file = clues.options.alphabet;
  if (const Path beside = clues.model.file.parent_path() / "vocab.json"; file.empty() && is_there(beside))
    file = beside;
  if (file.empty()) {
    const io::Properties properties = io::properties_of(clues.model);
    const auto found = std::ranges::find(properties, "character", &io::Properties::value_type::first);
    return found != properties.end() ? symbol_lines(found->second) : std::vector<std::string>();
  }
  if (ending_of(file) != ".json") return symbol_lines(decode_text(Bytes::map(file).view()));
  std::vector<std::string> symbols;
  io::read_json_file(file, "vocabulary", "it maps each symbol to its class", [&](io::Json& vocabulary) {
    symbols.resize(vocabulary.size());
    for (const auto& [symbol, index] : vocabulary.items()) {
      const bool is_special = symbol.size() > 2 && (symbol.starts_with('<') || symbol.starts_with('['));
      if (index.get<size_t>() < symbols.size() && !is_special)
        symbols[index.get<size_t>()] = symbol == "|" ? " " : symbol;
    }
  });
  return symbols;
}

// The text of each class. A list may leave out the blank, and PaddleOCR's also the space at its end.
std::vector<std::string> alphabet_for(const Clues& clues, int64_t classes, int64_t blank) {
  std::vector<std::string> symbols = stored_symbols(clues);
  const int64_t missing = classes - std::ssize(symbols);
  if (symbols.empty() || missing < 0 || missing > 2) {
    if (!clues.options.alphabet.empty())
      bad_input("{} has {}, and the model {} classes", clues.options.alphabet.string(),
                counted(std::ssize(symbols), "symbol"), classes);
    return {};
  }
  if (missing == 2) symbols.emplace_back(" ");
  if (missing > 0) symbols.emplace(symbols.begin() + blank);
  return symbols;
}

class Ctc : public Task {
 public:
  Ctc(int64_t classes, int64_t blank, bool is_time_first, std::vector<std::string> alphabet)
      : classes_(classes), blank_(blank), is_time_first_(is_time_first), alphabet_(std::move(alphabet)) {
    metrics = {{.name = "cer", .is_loss = true, .is_counted = true}, {.name = "exact", .is_counted = true}};
    if (!alphabet_.empty()) metrics.push_back({.name = "wer", .is_loss = true, .is_counted = true});
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    const Tensor& output = results.at(outputs[0]);
    Answer found{.values =
                     numbers_of(row_of(is_time_first_ ? transpose(output, Dims{1, 0, 2}) : output, example, row))};
    Symbols read;
    int64_t last = blank_;
    for (const auto scores : found.values | std::views::chunk(classes_)) {
      const int64_t top = std::ranges::max_element(scores) - scores.begin();
      if (std::exchange(last, top) != top && top != blank_) read.push_back(top);
    }
    found.classes = spelt(read);
    return found;
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    const std::vector<Symbols> words = words_in(truth.classes);
    return {{{0, edit_distance(truth.classes, got.classes)},
             {1, truth.classes.size()},
             {2, truth.classes == got.classes ? 1 : 0},
             {3, 1},
             {4, edit_distance(words, words_in(got.classes))},
             {5, words.size()}}};
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [count = metrics.size()](std::span<const double> totals) {
      std::vector scores{totals[0] / totals[1], totals[2] / totals[3], totals[4] / totals[5]};
      scores.resize(count);
      return scores;
    });
  }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    return logit_distance(original.values, got.values, classes_);
  }

  [[nodiscard]] std::string describe(const Answer& answer) const override {
    if (!alphabet_.empty()) return "\"" + to_utf8(std::u32string(answer.classes.begin(), answer.classes.end())) + "\"";
    return to_text(answer.classes);
  }

 private:
  // The characters, without spaces at the ends; or with no alphabet the classes.
  [[nodiscard]] Symbols spelt(const Symbols& read) const {
    if (alphabet_.empty()) return read;
    std::string whole;
    for (const int64_t symbol : read) whole += alphabet_.at(symbol);
    return {std::from_range, from_utf8(trim(whole))};
  }

  // An array of classes is filled up with blanks or negative numbers.
  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    if (!example.cells.empty()) return {.classes = {std::from_range, from_utf8(example.cells.at(row))}};
    Symbols read;
    for (const double symbol : target_of(example, row)) {
      if (!(symbol < static_cast<double>(classes_)))
        bad_input("its label has the class {}, and the model has {}", symbol, classes_);
      if (symbol >= 0 && static_cast<int64_t>(symbol) != blank_) read.push_back(static_cast<int64_t>(symbol));
    }
    return {.classes = spelt(read)};
  }

  int64_t classes_, blank_;
  bool is_time_first_;
  std::vector<std::string> alphabet_;
};

}  // namespace

std::shared_ptr<Task> text_task(const Clues& clues) {
  constexpr int64_t kFewestFrames = 4;
  constexpr double kLeastBlanks = 0.25;
  const auto reads_tokens = [](const Value* input) {
    return input->type.dtype == DType::kInt64 || input->type.dtype == DType::kInt32;
  };
  const bool is_asked = clues.is_asked || !clues.options.alphabet.empty();
  if (!is_asked && std::ranges::all_of(clues.model.graph->required_inputs(), reads_tokens)) return nullptr;
  for (const size_t output : clues.arrays()) {
    const Tensor& first = clues.first(output);
    const Dims dims = clues.row_dims(output);
    if (!is_float(first.dtype()) || first.rank() != 3 || dims.size() < 2 || first.size() == 0) continue;
    const int64_t classes = first.dims()[2];
    // The blank is the first class or the last, and most frames have it.
    double frames = 0;
    std::array<double, 2> at_ends{};
    for (const std::vector<Tensor>& results : clues.results) {
      const std::vector<double> values = numbers_of(results[output]);
      for (const auto scores : values | std::views::chunk(classes)) {
        const int64_t top = std::ranges::max_element(scores) - scores.begin();
        ++frames;
        if (top == 0 || top == classes - 1) ++at_ends.at(top == 0 ? 0 : 1);
      }
    }
    const bool has_blanks =
        std::ranges::max(at_ends) > std::max(kLeastBlanks, 3.0 / static_cast<double>(classes)) * frames;
    if (!is_asked && (dims[0] < kFewestFrames || !has_blanks || clues.is_named(output, {"hidden", "embed"}))) continue;
    const int64_t blank = at_ends[0] >= at_ends[1] ? 0 : classes - 1;
    const std::vector<std::string> alphabet = alphabet_for(clues, classes, blank);
    const Example& example = clues.examples.all[0];
    if (alphabet.empty() && !example.cells.empty())
      throw Error(Cause::kBadInput, "the labels are texts, and the model's characters are not known",
                  "give --alphabet a file with one on each line, or a vocab.json");
    const auto task = std::make_shared<Ctc>(classes, blank, first.dims()[0] != clues.batch(), alphabet);
    task->outputs = {output};
    task->has_labels = example.target || !example.cells.empty();
    task->reading =
        text("{} has the scores of {} symbols for each frame, and the blank is {}", clues.name(output), classes, blank);
    return task;
  }
  return nullptr;
}

}  // namespace assay::metrics
