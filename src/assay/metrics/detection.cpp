#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/files.h"
#include "assay/metrics/average_precision.h"
#include "assay/metrics/box_labels.h"
#include "assay/metrics/detector_layout.h"
#include "assay/metrics/label_files.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

// Without labels, the original's confident boxes stand in. A copy may also find those down to this score, since they
// can cross the threshold. A confident box is kept if the copy gives it half the threshold.
constexpr double kDoubtful = 0.05;

// The tallies count the confident boxes, and those that were kept, in places that no class has.
constexpr int64_t kConfidentBoxes = -1, kKeptBoxes = -2;

// What the model's class k is among the labels' categories.
enum class Numbering : uint8_t { kInOrder, kById, kAfterBackground, kByIdFromOne };

// The box of that class that overlaps `box` most, if by half.
const Box* counterpart_of(const Box& box, std::span<const Box> others, double least_score) {
  const Box* best = nullptr;
  double most = 0.5;
  for (const Box& other : others) {
    const double overlap = other.label == box.label && other.score >= least_score ? overlap_of(other, box) : 0;
    if (overlap >= most) std::tie(best, most) = std::tuple(&other, overlap);
  }
  return best;
}

class Detection final : public Task {
 public:
  Detection(const DetectorLayout& found, const Clues& clues) : layout_(found), files_(clues.data, "labels", ".txt") {
    copies = clues.copies;
    if (ending_of(clues.data.labels) == ".json") coco_.emplace(clues.data.labels);
    has_labels = coco_ || clues.examples.all[0].target || files_.label_any(clues.examples);
    metrics = {{.name = "map", .is_counted = true},
               {.name = "map50", .is_counted = true},
               {.name = "map75", .is_counted = true}};
    if (!has_labels) {
      metrics.erase(metrics.begin());
      std::swap(metrics[0], metrics[1]);
      metrics.push_back({.name = "kept", .is_counted = true});
    }
    if (has_labels) fit_to_labels(clues);
    for (const Columns& columns : {layout_.boxes, layout_.scores, layout_.classes}) {
      if (columns && !std::ranges::contains(outputs, columns.output)) outputs.push_back(columns.output);
    }
    if (layout_.count) outputs.push_back(*layout_.count);
    prefers_letterbox = !layout_.are_shares && outputs.size() == 1;
    reading = in_words(clues);
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    Answer found{.frame = *example.frame};
    found.boxes = within(example.name, [&] { return layout_.boxes_in(results, row, batch_of(example), found.frame); });
    for (Box& box : found.boxes) box.label = category_of(box.label);
    std::erase_if(found.boxes, [](const Box& box) { return box.label < 0; });
    return found;
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    Tally tally = match_boxes(truth.boxes, got.boxes);
    tally.image_id = truth.image_id;
    for (const Box& box : truth.boxes) {
      if (has_labels || box.is_ignored) continue;
      tally.sums.emplace_back(kConfidentBoxes, 1);
      if (counterpart_of(box, got.boxes, kConfident / 2) != nullptr) tally.sums.emplace_back(kKeptBoxes, 1);
    }
    return tally;
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return [this, tallies, precisions = average_precisions(tallies)](std::span<const double> weights) {
      const std::vector<double> at = precisions(weights);
      if (has_labels) return std::vector{std::ranges::fold_left(at, 0.0, std::plus{}) / kOverlaps, at[0], at[5]};
      double confident = 0;
      double kept = 0;
      for (const Tally& tally : tallies) {
        for (const int64_t place : tally.sums | std::views::keys) {
          if (place < 0) (place == kKeptBoxes ? kept : confident) += weights.empty() ? 1 : weights[tally.example];
        }
      }
      return std::vector{at[5], at[0], kept / confident};
    };
  }

  // A box counts by how its score and its place have changed, and by its whole score if only one side has it.
  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    double sum = 0;
    for (const auto& [from, to] : {std::pair(&original, &got), {&got, &original}}) {
      for (const Box& box : from->boxes) {
        if (box.score < kDoubtful) continue;
        const Box* other = counterpart_of(box, to->boxes, 0);
        sum += other == nullptr
                   ? box.score * box.score
                   : std::pow(box.score - other->score, 2) + std::pow(box.score * (1 - overlap_of(*other, box)), 2);
      }
    }
    return sum / 2;
  }

  [[nodiscard]] Path label_file(const Example& example) const override { return files_.of(example.file); }

  [[nodiscard]] std::string describe(const Answer& answer) const override {
    const auto count =
        std::ranges::count_if(answer.boxes, [](const Box& box) { return box.score >= kConfident && !box.is_ignored; });
    return text("{} {}", count, count == 1 ? "box" : "boxes");
  }

  [[nodiscard]] std::string class_name(int64_t label) const override {
    return coco_ && label < std::ssize(coco_->categories) ? coco_->categories[label].second : std::to_string(label);
  }

 private:
  [[nodiscard]] int64_t category_of(int64_t label) const {
    if (numbering_ == Numbering::kAfterBackground) return label - 1;
    if (numbering_ == Numbering::kInOrder || !coco_) return label;
    if (numbering_ == Numbering::kByIdFromOne) ++label;  // Roboflow lists a parent of all categories as 0.
    const auto found = std::ranges::find(coco_->categories, label, [](const auto& category) { return category.first; });
    return found != coco_->categories.end() ? found - coco_->categories.begin() : -1;
  }

  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    const inputs::ImageFrame& frame = *example.frame;
    if (coco_) {
      Answer listed = coco_->of(example.file);
      if (listed.width > 0 && (listed.width != frame.picture_width || listed.height != frame.picture_height))
        bad_input("it is {}x{}, and {} says {}x{}", frame.picture_width, frame.picture_height, coco_->file.string(),
                  listed.width, listed.height);
      return listed;
    }
    // YOLO's format has no file for a picture without objects. An array is filled up with rows of a negative class.
    Answer listed{.image_id = parse_integer(Path(example.file).stem().string()).value_or(0)};
    if (const Path file = files_.of(example.file); !example.target) {
      if (!file.empty()) listed.boxes = load_yolo_labels(file, frame);
      return listed;
    }
    const std::vector<double> numbers = target_of(example, row);
    for (const auto each : numbers | std::views::chunk(5)) {
      if (each[0] >= 0) listed.boxes.push_back(yolo_box(each, frame));
    }
    return listed;
  }

  [[nodiscard]] Answer as_label(Answer original) const override {
    std::erase_if(original.boxes, [](const Box& box) { return box.score < kDoubtful; });
    for (Box& box : original.boxes) box.is_ignored = box.score < kConfident;
    return original;
  }

  // Nothing in a model says whether x or y comes first, or how its classes are numbered. The labels do.
  void fit_to_labels(const Clues& clues) {
    std::tuple best(-1.0, layout_.form, numbering_);
    for (const BoxForm form :
         {layout_.form, BoxForm::kCorners, BoxForm::kCentre, BoxForm::kCornersYFirst, BoxForm::kCornerAndSize}) {
      for (const Numbering numbering :
           {Numbering::kInOrder, Numbering::kById, Numbering::kAfterBackground, Numbering::kByIdFromOne}) {
        std::tie(layout_.form, numbering_) = std::tuple(form, numbering);
        std::vector<Tally> tallies;
        for (const auto [example, results] : std::views::zip(clues.examples.all, clues.results))
          tallies.push_back(tally(truth({}, example, 0), answer(results, example, 0)));
        // A reading that gets nearly nothing right is no better than the first.
        constexpr double kLeastGain = 0.02;
        if (const double score = summarize(tallies)({})[1]; score > std::get<0>(best) + kLeastGain)
          best = {score, form, numbering};
      }
    }
    std::tie(std::ignore, layout_.form, numbering_) = best;
  }

  [[nodiscard]] std::string in_words(const Clues& clues) const {
    constexpr std::array kActivations{"", " after a sigmoid", " after a softmax"};
    constexpr std::array kNumberings{"", "; classes are the categories' ids", "; classes start at 1",
                                     "; class 0 is the category 1"};
    const std::string scores = layout_.classes
                                   ? "a class and a score for each"
                                   : text("{}the scores of {} classes{}", layout_.objectness ? "objectness and " : "",
                                          layout_.scores.count - (layout_.background >= 0 ? 1 : 0),
                                          kActivations.at(std::to_underlying(layout_.activation)));
    return text("{} has boxes as {} in {}, and {}{}{}{}", clues.name(layout_.boxes.output),
                kBoxForms.at(std::to_underlying(layout_.form)), layout_.are_shares ? "shares of the input" : "pixels",
                layout_.scores.output != layout_.boxes.output ? clues.name(layout_.scores.output) + " has " : "",
                scores, layout_.needs_suppression ? "; assay applies NMS" : "",
                kNumberings.at(std::to_underlying(numbering_)));
  }

  DetectorLayout layout_;
  LabelFiles files_;
  std::optional<CocoLabels> coco_;
  Numbering numbering_ = Numbering::kInOrder;
};

}  // namespace

std::shared_ptr<Task> detection_task(const Clues& clues) {
  if (!clues.takes_image) return nullptr;
  Clues asked = clues;
  asked.is_asked |= ending_of(clues.data.labels) == ".json" ||
                    !LabelFiles(clues.data, "labels", ".txt").of(clues.examples.all[0].file).empty();
  const std::optional<DetectorLayout> layout = find_detector_layout(asked);
  return layout ? std::make_shared<Detection>(*layout, clues) : nullptr;
}

}  // namespace assay::metrics
