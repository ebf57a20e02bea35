#include "assay/metrics/detector_layout.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

// A detector with more candidates than this has several for each object. DETR's kin have fewer.
constexpr int64_t kMostQueries = 1000;
constexpr int64_t kFewestCandidates = 16;
constexpr size_t kMostRowsSeen = 20'000;

// A model that is quantised itself may round a score of 1 up.
bool is_score(double value) { return value >= 0 && value <= 1.01; }
bool is_class(double value) { return value == std::floor(value) && value >= -1; }

double mean_of(const std::vector<double>& values) {
  return std::ranges::fold_left(values, 0.0, std::plus{}) / static_cast<double>(values.size());
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const Clues& clues) : clues_(clues) {}

  std::optional<DetectorLayout> find() {
    for (const auto attempt : {&LayoutFinder::apart, &LayoutFinder::selected, &LayoutFinder::joined}) {
      for (const size_t output : clues_.arrays()) {
        if (!is_float(clues_.first(output).dtype()) || clues_.first(output).rank() < 2) continue;
        std::optional<DetectorLayout> layout = (this->*attempt)(output);
        if (layout && read_boxes(*layout)) return layout;
      }
    }
    return std::nullopt;
  }

 private:
  // The values of each column, over all the samples. Of a long table, rows at equal steps are taken.
  [[nodiscard]] std::vector<std::vector<double>> values_of(const Columns& columns) const {
    std::vector<std::vector<double>> all(columns.count);
    for (const std::vector<Tensor>& results : clues_.results) {
      const std::vector<double> values = numbers_of(results[columns.output]);
      const size_t rows = columns.is_transposed ? results[columns.output].dims().back() : values.size() / columns.width;
      const size_t step = 1 + (rows * clues_.results.size() / kMostRowsSeen);
      for (size_t row = 0; row < rows && !values.empty(); row += step) {
        for (int64_t c = 0; c < columns.count; ++c)
          all[c].push_back(values[columns.is_transposed ? ((columns.first + c) * rows) + row
                                                        : (row * columns.width) + columns.first + c]);
      }
    }
    return all;
  }

  [[nodiscard]] bool all_are(const Columns& columns, bool (*test)(double)) const {
    return std::ranges::all_of(values_of(columns) | std::views::join, test);
  }

  [[nodiscard]] bool always(const std::function<bool(const std::vector<Tensor>&)>& test) const {
    return std::ranges::all_of(clues_.results, test);
  }

  // The boxes have an output of their own.
  std::optional<DetectorLayout> apart(size_t output) {
    const Dims& dims = clues_.first(output).dims();
    if (dims.back() != 4 && (dims[dims.size() - 2] != 4 || dims.back() < kFewestCandidates)) return std::nullopt;
    DetectorLayout layout{.boxes = {output, 4, dims.back() != 4, 0, 4}};
    const int64_t rows = clues_.first(output).size() / 4 / clues_.batch();
    Columns table;
    for (const size_t other : clues_.arrays()) {
      const Columns column{other, 1, false, 0, 1};
      const Dims& own = clues_.first(other).dims();
      if (other == output) continue;
      if (always([&](const auto& all) { return all[other].size() * 4 == all[output].size(); })) {
        const bool are_classes = all_are(column, is_class);
        if (are_classes || all_are(column, is_score)) (are_classes ? layout.classes : layout.scores) = column;
      } else if (always([&](const auto& all) { return all[other].size() == clues_.batch(); }) &&
                 all_are(column, is_class)) {
        layout.count = other;
      } else if (!table && own.size() >= 2 && own.size() <= 3 && is_float(clues_.first(other).dtype()) && rows > 0 &&
                 std::ranges::contains(std::span(own).last(2), rows)) {
        const int64_t width = clues_.first(other).size() / clues_.batch() / rows;
        table = {other, width, own[own.size() - 2] != rows, 0, width};
      }
    }
    if (layout.scores && layout.classes) return layout;
    layout.classes = {};
    if (!layout.scores) layout.scores = table;
    if (!layout.scores) return std::nullopt;
    read_scores(layout, rows);
    return layout;
  }

  // Scores may be logits. With a softmax, the first class or the last is the background, and most candidates have it.
  void read_scores(DetectorLayout& layout, int64_t rows) const {
    const std::vector<std::vector<double>> scores = values_of(layout.scores);
    const bool are_logits = !std::ranges::all_of(scores | std::views::join, is_score);
    std::vector<double> wins(scores.size());
    double farthest_from_one = 0;
    for (size_t row = 0; row < scores[0].size(); ++row) {
      const auto in_row = scores | std::views::transform([&](const auto& column) { return column[row]; });
      ++wins[std::ranges::max_element(in_row) - in_row.begin()];
      farthest_from_one = std::max(farthest_from_one, std::abs(std::ranges::fold_left(in_row, -1.0, std::plus{})));
    }
    const size_t end = wins.front() > wins.back() ? 0 : wins.size() - 1;
    const bool has_background = scores.size() > 1 && 2 * wins[end] > static_cast<double>(scores[0].size()) &&
                                (are_logits ? mean_of(scores[end]) > 0 : farthest_from_one < 0.02);
    if (has_background) layout.background = static_cast<int64_t>(end);
    if (are_logits)
      layout.activation = has_background ? DetectorLayout::Scores::kSoftmax : DetectorLayout::Scores::kSigmoid;
    layout.needs_suppression = !are_logits || rows > kMostQueries;
  }

  // One table of the boxes that are left after NMS, in the orders of Ultralytics, Paddle, YOLOv7 and Caffe's SSD.
  std::optional<DetectorLayout> selected(size_t output) {
    struct Order {
      int64_t width, boxes, scores, classes;
    };
    for (const auto [width, boxes, scores, classes] : {Order{6, 0, 4, 5}, {6, 2, 1, 0}, {7, 1, 6, 5}, {7, 3, 2, 1}}) {
      if (clues_.first(output).dims().back() != width) continue;
      const Columns table{output, width};
      const DetectorLayout layout{.boxes = table.part(boxes, 4),
                                  .scores = table.part(scores, 1),
                                  .classes = table.part(classes, 1),
                                  .sample = table.part(0, width - 6)};
      if (all_are(layout.scores, is_score) && all_are(layout.classes, is_class) && all_are(layout.sample, is_class))
        return layout;
    }
    return std::nullopt;
  }

  // One table of all candidates: a box, perhaps the score that there is an object, and the scores of the classes.
  std::optional<DetectorLayout> joined(size_t output) {
    const Tensor& tensor = clues_.first(output);
    const auto sides = std::span(tensor.dims()).last(2);
    const auto [width, rows] = std::ranges::minmax(sides);
    if (tensor.rank() > 3 || width < 5 || rows < kFewestCandidates) return std::nullopt;
    const Columns table{output, width, sides[0] < sides[1], 4, width - 4};
    std::vector<std::vector<double>> scores = values_of(table);
    // The coefficients of masks, or key points, may follow.
    scores.erase(
        std::ranges::find_if_not(scores, [](const auto& column) { return std::ranges::all_of(column, is_score); }),
        scores.end());
    if (scores.empty()) return std::nullopt;
    std::vector<double> best(scores[0].size());
    for (const std::vector<double>& column : scores | std::views::drop(1))
      std::ranges::transform(best, column, best.begin(), std::ranges::max);
    // YOLOv5 trains the classes only where there is an object, so they are high everywhere.
    const bool has_objectness = mean_of(best) > 0.1 && mean_of(best) > 3 * mean_of(scores[0]);
    if (!clues_.is_asked && mean_of(has_objectness || scores.size() == 1 ? scores[0] : best) > 0.3) return std::nullopt;
    const int64_t skipped = has_objectness ? 1 : 0;
    return DetectorLayout{.boxes = table.part(0, 4),
                          .scores = table.part(4 + skipped, std::ssize(scores) - skipped),
                          .objectness = table.part(4, skipped),
                          .needs_suppression = true};
  }

  // The rows of the highest scores, one in fifty. A detector need not give a sensible box where it sees nothing.
  [[nodiscard]] std::vector<size_t> likeliest_rows(const DetectorLayout& layout) const {
    std::vector<std::vector<double>> scores = values_of(layout.objectness ? layout.objectness : layout.scores);
    if (layout.background >= 0) scores.erase(scores.begin() + layout.background);
    for (const std::vector<double>& column : scores)
      std::ranges::transform(scores[0], column, scores[0].begin(), std::ranges::max);
    std::vector<size_t> rows(std::from_range, std::views::iota(size_t{0}, scores[0].size()));
    std::ranges::stable_sort(rows, std::greater{}, [&](size_t row) { return scores[0][row]; });
    rows.resize((rows.size() + 49) / 50);
    return rows;
  }

  // False unless they look like boxes that are spread over the input.
  bool read_boxes(DetectorLayout& layout) const {
    const std::vector<std::vector<double>> v = values_of(layout.boxes);
    double count = 0;
    double ordered = 0;
    double largest = 0;
    std::vector<double> lefts;
    for (const auto [a, b, c, d] : std::views::zip(v[0], v[1], v[2], v[3])) {
      if (a == 0 && b == 0 && c == 0 && d == 0) continue;
      ++count;
      ordered += c >= a && d >= b ? 1 : 0;
      largest = std::max({largest, a, b});
      lefts.push_back(a);
    }
    if (count == 0) return clues_.is_asked;
    std::vector<size_t> likeliest = likeliest_rows(layout);
    std::erase_if(likeliest, [&](size_t row) { return row >= v[0].size(); });
    const auto holds_mostly = [&](const auto& test) {
      return 10 * std::ranges::count_if(likeliest, test) >= 9 * std::ssize(likeliest);
    };
    const bool are_corners = ordered >= 0.7 * count &&
                             holds_mostly([&](size_t row) { return v[2][row] >= v[0][row] && v[3][row] >= v[1][row]; });
    const bool have_sizes = holds_mostly([&](size_t row) { return v[2][row] >= 0 && v[3][row] >= 0; });
    layout.form = are_corners ? BoxForm::kCorners : BoxForm::kCentre;
    layout.are_shares = largest <= 2;
    if (clues_.is_asked || layout.classes) return true;
    const double extent = layout.are_shares ? 1 : static_cast<double>(clues_.examples.all[0].frame->input_width);
    const double middle = mean_of(lefts) / extent;
    return (are_corners || have_sizes) && middle > 0.2 && middle < 0.7 &&
           std::ranges::max(lefts) - std::ranges::min(lefts) > 0.4 * extent && std::ranges::min(lefts) > -extent;
  }

  const Clues& clues_;
};

}  // namespace

std::optional<DetectorLayout> find_detector_layout(const Clues& clues) { return LayoutFinder(clues).find(); }

}  // namespace assay::metrics
