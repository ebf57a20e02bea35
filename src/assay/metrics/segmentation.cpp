#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/io/image_file.h"
#include "assay/metrics/label_files.h"
#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay::metrics {
namespace {

constexpr int64_t kUnlabelled = 255;
constexpr int64_t kMostMaskClasses = 4096;

struct MaskLayout {
  int64_t channels = 1;
  bool channels_last = false;
  bool holds_classes = false;  // and not their scores
  double threshold = 0;        // of a single score
  int64_t classes = 2;
};

class Segmentation : public Task {
 public:
  Segmentation(MaskLayout layout, LabelFiles files) : layout_(layout), files_(std::move(files)) {
    metrics = {{.name = "miou"}, {.name = "pixel_accuracy"}};
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    const Tensor& output = results.at(outputs[0]);
    if (output.rank() < (layout_.channels_last ? 3 : 2))
      bad_input("{}: the output is {}, which is no mask", example.name, output.type_text());
    const auto sides = std::span(output.dims()).last(layout_.channels_last ? 3 : 2);
    Answer found{.height = sides[0], .width = sides[1], .frame = *example.frame};
    const std::vector<double> values = numbers_of(row_of(output, example, row));
    const int64_t pixels = found.height * found.width;
    const int64_t channels = std::ssize(values) / std::max<int64_t>(pixels, 1);
    const int64_t stride = layout_.channels_last ? 1 : pixels;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const double* scores = values.data() + (layout_.channels_last ? pixel * channels : pixel);
      int64_t top = 0;
      for (int64_t c = 1; c < channels; ++c) top = scores[c * stride] > scores[top * stride] ? c : top;
      if (channels == 1) top = scores[0] > layout_.threshold ? 1 : 0;
      if (layout_.holds_classes) top = std::llround(std::clamp<double>(scores[0], 0, kMostMaskClasses));
      found.classes.push_back(top);
    }
    return found;
  }

  // Each labelled pixel that the model saw is compared with the nearest of its answer. The totals are the pixels, the
  // right ones, and for each class the intersection and the union.
  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    const inputs::ImageFrame frame = has_labels ? got.frame : inputs::ImageFrame::filling(1, 1, 1, 1);
    const auto nearest = [](int64_t count, double start, double extent, int64_t input, int64_t output) {
      std::vector<int64_t> places;
      for (int64_t i = 0; i < count; ++i) {
        const double share =
            (start + (static_cast<double>(i) + 0.5) * extent / static_cast<double>(count)) / static_cast<double>(input);
        places.push_back(
            share >= 0 && share < 1 && output > 0 ? static_cast<int64_t>(share * static_cast<double>(output)) : -1);
      }
      return places;
    };
    const std::vector<int64_t> rows = nearest(truth.height, frame.top, frame.height, frame.input_height, got.height);
    const std::vector<int64_t> columns = nearest(truth.width, frame.left, frame.width, frame.input_width, got.width);
    std::vector<double> sums(2 * (kMostMaskClasses + 2));
    for (const auto [pixel, label] : std::views::enumerate(truth.classes)) {
      const int64_t y = rows[pixel / truth.width];
      const int64_t x = columns[pixel % truth.width];
      if (label < 0 || y < 0 || x < 0) continue;
      const int64_t said = got.classes[(y * got.width) + x];
      ++sums[0];
      ++sums[3 + (2 * label)];
      ++sums[said == label ? 2 + (2 * label) : 3 + (2 * said)];
      if (said == label) ++sums[1];
    }
    Tally tally;
    for (const auto [place, sum] : std::views::enumerate(sums)) {
      if (sum > 0) tally.sums.emplace_back(place, sum);
    }
    return tally;
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [](std::span<const double> totals) {
      double sum = 0;
      double present = 0;
      for (size_t i = 2; i + 1 < totals.size(); i += 2) {
        if (totals[i + 1] == 0) continue;
        sum += totals[i] / totals[i + 1];
        ++present;
      }
      return std::vector{sum / present, totals[1] / totals[0]};
    });
  }

  // The share of the pixels that change grows as the error does, so it is squared.
  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    if (original.classes.size() != got.classes.size()) return 1;
    const auto changed =
        std::ranges::count(std::views::zip_transform(std::equal_to{}, original.classes, got.classes), false);
    return std::pow(static_cast<double>(changed) / static_cast<double>(std::max<size_t>(got.classes.size(), 1)), 2);
  }

  [[nodiscard]] Path label_file(const Example& example) const override { return files_.of(example.file); }

 private:
  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    const Path file = example.target ? Path() : files_.of(example.file);
    if (!example.target && file.empty()) bad_input("it has no mask, and other pictures have one");
    const Tensor all = example.target ? example.target() : io::load_mask(file);
    if (all.rank() < 2) bad_input("its label is {}, which is no mask", all.type_text());
    Answer mask{.height = all.dims()[all.rank() - 2], .width = all.dims().back()};
    mask.frame = inputs::ImageFrame::filling(mask.height, mask.width, mask.height, mask.width);
    if (all.size() != mask.height * mask.width * example.rows)
      bad_input("its label is {}, which is not one class for each pixel", all.type_text());
    mask.classes.resize(mask.height * mask.width);
    read(convert(all, DType::kInt64), row * std::ssize(mask.classes), mask.classes);
    // A mask of two classes is often saved in black and white.
    const bool is_white = layout_.classes == 2 && !std::ranges::contains(mask.classes, 1);
    for (int64_t& each : mask.classes) {
      if (each == kUnlabelled && (layout_.classes <= kUnlabelled || layout_.holds_classes)) each = is_white ? 1 : -1;
      if (each >= layout_.classes)
        bad_input("its mask has the class {}, and the model's are 0 to {}", each, layout_.classes - 1);
    }
    return mask;
  }

  MaskLayout layout_;
  LabelFiles files_;
};

// A mask has the proportions of the input, and at least an eighth of its side.
std::optional<MaskLayout> mask_layout_of(size_t output, const Clues& clues, bool is_asked) {
  constexpr int64_t kMostStride = 8;
  const Tensor& tensor = clues.first(output);
  const inputs::ImageFrame& frame = *clues.examples.all[0].frame;
  const auto fits = [&](std::span<const int64_t> sides) {
    return sides[0] * kMostStride >= frame.input_height && sides[1] > 1 &&
           std::abs((sides[0] * frame.input_width) - (sides[1] * frame.input_height)) <=
               std::max(frame.input_height, frame.input_width);
  };
  if (tensor.rank() < 2 || tensor.rank() > 4 || tensor.size() == 0) return std::nullopt;
  MaskLayout layout{.channels_last = !fits(std::span(tensor.dims()).last(2)),
                    .holds_classes = !is_float(tensor.dtype())};
  if (layout.channels_last && (tensor.rank() < 3 || !fits(std::span(tensor.dims()).last(3)))) return std::nullopt;
  if (layout.channels_last || tensor.rank() == 4)
    layout.channels = tensor.dims()[layout.channels_last ? tensor.rank() - 1 : 1];
  if (layout.channels > (layout.holds_classes ? 1 : kMostMaskClasses)) return std::nullopt;
  double low = INFINITY;
  double high = -INFINITY;
  for (const std::vector<Tensor>& results : clues.results) {
    const Statistics values = statistics_of(results[output]);
    low = std::min(low, values.min);
    high = std::max(high, values.max);
  }
  const bool are_shares = low >= 0 && high <= 1;
  layout.threshold = are_shares ? 0.5 : 0;
  layout.classes = layout.holds_classes && high > 1 ? kMostMaskClasses : std::max<int64_t>(layout.channels, 2);
  // One channel or three may also be a depth map or a picture.
  const Node* last = clues.last_node(output);
  const bool is_sure = is_asked || layout.holds_classes || clues.is_named(output, {"mask", "seg", "logit"}) ||
                       (last != nullptr && (last->is("Softmax") || (last->is("Sigmoid") && layout.channels == 1)));
  return is_sure || (layout.channels != 1 && layout.channels != 3 && layout.channels < kUnlabelled && low < 0)
             ? std::optional(layout)
             : std::nullopt;
}

}  // namespace

std::shared_ptr<Task> segmentation_task(const Clues& clues) {
  if (!clues.takes_image) return nullptr;
  const LabelFiles files(clues.data, "masks", ".png");
  const Example& first = clues.examples.all[0];
  const bool has_arrays = first.target && first.target().rank() >= 2;
  if (has_arrays && is_float(first.target().dtype()) && !clues.is_asked) return nullptr;
  const bool has_masks = has_arrays || !files.of(first.file).empty();
  for (const size_t output : clues.arrays()) {
    const std::optional<MaskLayout> layout = mask_layout_of(output, clues, clues.is_asked || has_masks);
    if (!layout) continue;
    const auto task = std::make_shared<Segmentation>(*layout, files);
    task->outputs = {output};
    task->has_labels = has_arrays || files.label_any(clues.examples);
    task->reading = text("{} has {} for each pixel", clues.name(output),
                         layout->holds_classes ? "the class" : text("the scores of {} classes", layout->classes));
    return task;
  }
  return nullptr;
}

}  // namespace assay::metrics
