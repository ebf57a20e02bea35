#pragma once

#include "assay/metrics/data.h"
#include "assay/metrics/heads.h"

// A task reads a model's outputs as answers, and scores those against labels or against another model's answers.
namespace assay::metrics {

enum class TaskKind : uint8_t {
  kClassification,
  kRegression,
  kDetection,
  kSegmentation,
  kEmbedding,
  kText,
  kAudio,
  kLanguage
};
inline constexpr std::array kTasks{"classification", "regression", "detection", "segmentation",
                                   "embedding",      "text",       "audio",     "language"};

// The score from which applications usually show a box.
inline constexpr double kConfident = 0.25;

// In the pixels of the picture.
struct Box {
  double left = 0, top = 0, right = 0, bottom = 0;
  double score = 1;
  int64_t label = 0;
  bool is_ignored = false;  // To find it is neither right nor wrong.
  bool is_crowd = false;    // It is ignored, and any number of boxes may lie in it.
};

// What a model says about one sample, or what its label does.
struct Answer {
  std::vector<Box> boxes;
  std::vector<int64_t> classes;   // of the sample, of each pixel, or the characters of a text
  std::vector<double> values;     // scores, amounts, or a spectrum
  int64_t height = 0, width = 0;  // of a mask; or how many of the values belong together, in `width`
  Tensor scores;                  // of the next token, at each place of a text
  inputs::ImageFrame frame;
  int64_t image_id = 0;  // COCO's tools order equal scores by this.
};

// One box that a detector gave. It has a bit for each threshold of overlap.
struct Hit {
  float score = 0;
  int32_t label = 0;
  uint16_t matched = 0, ignored = 0;
};

// What one sample adds to the scores. It is far smaller than the sample's answer.
struct Tally {
  std::vector<std::pair<int64_t, double>> sums;  // each with its place among the totals
  std::vector<Hit> hits;
  int64_t image_id = 0;
  size_t example = 0;
};

struct MetricInfo {
  std::string name;              // "map50"
  bool is_loss = false;          // Less is better.
  bool is_share = true;          // It is printed in percent.
  bool is_counted = false;       // It moves in steps, so a few samples cannot show that it has not moved.
  bool needs_no_labels = false;  // The first model has a score of its own in it, even with no labels.
  double counts_per_sample = 1;  // about how many of those steps one sample holds
};

// The scores of some tallies, in the order of the metrics, when each example counts so many times. With no weights,
// each counts once. It refers to the tallies.
using Summary = std::function<std::vector<double>(std::span<const double> weights)>;

// The summary for scores that follow from the totals of the tallies' sums.
Summary summary_of_totals(std::span<const Tally> tallies,
                          std::function<std::vector<double>(std::span<const double>)> scores);

class Task {
 public:
  virtual ~Task() = default;

  TaskKind kind = TaskKind::kRegression;
  std::string reading;              // how the outputs are read, in words
  std::vector<size_t> outputs;      // those that it reads
  std::vector<MetricInfo> metrics;  // the main one first
  bool has_labels = false;
  bool prefers_letterbox = false;
  int64_t copies = 1;  // A picture fills a fixed batch with so many copies of itself.

  [[nodiscard]] virtual Answer answer(const std::vector<Tensor>& results, const Example& example,
                                      int64_t row) const = 0;
  // The label if there are labels, and else what stands in for it.
  [[nodiscard]] Answer truth(const Answer& original, const Example& example, int64_t row) const;
  [[nodiscard]] virtual Tally tally(const Answer& truth, const Answer& got) const = 0;
  [[nodiscard]] virtual Summary summarize(std::span<const Tally> tallies) const = 0;

  // How badly one sample went, for finding the worst.
  [[nodiscard]] virtual double loss(const Tally& tally) const;
  // A smooth measure of how far an answer has moved. It is a square, so those of separate causes add up.
  [[nodiscard]] virtual double distance(const Answer& original, const Answer& got) const = 0;
  // The file that holds the example's label alone, if there is one.
  [[nodiscard]] virtual Path label_file(const Example& /*example*/) const { return {}; }
  // In a few words.
  [[nodiscard]] virtual std::string describe(const Answer& /*answer*/) const { return {}; }
  [[nodiscard]] virtual std::string class_name(int64_t label) const { return std::to_string(label); }

  // Whether a main score against labels is no better than a guess. A copy then has nothing to lose.
  [[nodiscard]] virtual bool is_hopeless(double score) const;

 protected:
  [[nodiscard]] int64_t batch_of(const Example& example) const { return example.rows > 1 ? example.rows : copies; }
  // One row of an output, without the batch axis.
  [[nodiscard]] Tensor row_of(const Tensor& output, const Example& example, int64_t row) const;

 private:
  [[nodiscard]] virtual Answer label(const Example& example, int64_t row) const = 0;
  [[nodiscard]] virtual Answer as_label(Answer original) const { return original; }
};

// Why a hopeless score cannot be built on.
Error hopeless_error(const Task& task, double score);

// mAP only ranks boxes, so it does not see all scores shrink. This is the share of its confident boxes that a copy has
// lost, if that is most of them, and else 0.
double share_of_boxes_lost(std::span<const Tally> original, std::span<const Tally> copy);

// One for each of the example's rows.
std::vector<Answer> answers_of(const Task& task, const std::vector<Tensor>& results, const Example& example);

// One row of the example's array of labels. Throws if it has none.
std::vector<double> target_of(const Example& example, int64_t row);

// The mean squared difference, over the mean square of `original`.
double relative_square_error(std::span<const double> original, std::span<const double> got);

// The mean squared change of the logits, each `classes` of which may shift together. Probabilities count as their
// logarithms.
double logit_distance(std::span<const double> original, std::span<const double> got, int64_t classes);

}  // namespace assay::metrics
