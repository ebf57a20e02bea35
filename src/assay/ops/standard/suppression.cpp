#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>

#include "assay/ops/approx.h"
#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// NonMaxSuppression. Whether a box overlaps a better one too much can be a near tie, and all that follows depends on
// it. So an engine's selection is followed box by box, and is right if it takes no step that is surely wrong.
namespace assay::ops {
namespace {

enum class Answer : uint8_t { kNo, kEither, kYes };

// Whether x > limit, where x may be off by `slack`.
Answer exceeds(double x, double limit, double slack) {
  if (std::abs(x - limit) < slack) return Answer::kEither;
  return x > limit ? Answer::kYes : Answer::kNo;
}

struct Box {
  std::array<double, 2> low, high;
  double slack;  // of each edge

  [[nodiscard]] double side(size_t axis) const { return high[axis] - low[axis]; }
};

class Selection {
 public:
  explicit Selection(EvalContext& c)
      : scores_(c.input(1)),
        most_(is_given(c, 2) ? c.input_integer(2) : 0),
        overlap_limit_(is_given(c, 3) ? c.input_number(3) : 0),
        score_limit_(is_given(c, 4) ? c.input_number(4) : -std::numeric_limits<double>::infinity()),
        unit_(c.rounding_mode().kind == RoundingMode::Kind::kBars ? c.rounding(c.dtype(0)).unit : 0) {
    const Estimate& boxes = c.input(0);
    const bool is_centred = c.flag("center_point_box");
    for (int64_t i = 0; i < boxes.values.size(); i += 4) {
      Box& box = boxes_.emplace_back();
      for (size_t axis = 0; axis < 2; ++axis) {
        const double a = number_at(boxes.values, i + static_cast<int64_t>(axis));
        const double b = number_at(boxes.values, i + static_cast<int64_t>(axis) + 2);
        box.low[axis] = is_centred ? a - b / 2 : std::min(a, b);
        box.high[axis] = is_centred ? a + b / 2 : std::max(a, b);
        if (is_centred) box.slack = std::max(box.slack, unit_ * (std::abs(a) + std::abs(b)));
      }
      if (boxes.variance && unit_ > 0) box.slack += 2 * kBar * std::sqrt(max_of(Vec::read(boxes.variance, i, 4)));
    }
  }

  [[nodiscard]] int64_t rows() const { return scores_.values.size() > 0 ? count_of(scores_.dims(), 0, 2) : 0; }
  [[nodiscard]] int64_t classes() const { return scores_.dims()[1]; }

  // The boxes kept in one class of one image. Sets `has_tie` if a step could have gone the other way.
  Dims select(int64_t row, bool& has_tie) const {
    Dims kept;
    int64_t previous = -1;
    for (const int64_t box : ranked(row)) {
      if (previous >= 0) has_tie |= score(row, previous) - score(row, box) < slack(row, previous) + slack(row, box);
      if (std::ssize(kept) >= most_) break;
      previous = box;
      has_tie |= is_kept(row, box, kept, true) == Answer::kEither;
      if (is_kept(row, box, kept, false) == Answer::kYes) kept.push_back(box);
    }
    return kept;
  }

  // What is wrong with keeping these, in this order.
  [[nodiscard]] std::string objection(int64_t row, const Dims& kept) const {
    if (std::ssize(kept) > std::max<int64_t>(most_, 0)) return text("keeps {} boxes", kept.size());
    const auto outranks = [&](int64_t a, int64_t b) {
      const double both = slack(row, a) + slack(row, b);
      return score(row, a) - score(row, b) > both || (both == 0 && score(row, a) == score(row, b) && a < b);
    };
    for (size_t i = 0; i < kept.size(); ++i) {
      const std::span before = std::span(kept).first(i);
      if (std::ranges::contains(before, kept[i]) || is_kept(row, kept[i], before, true) == Answer::kNo) {
        return text("keeps box {}, which scores too low or overlaps a better one", kept[i]);
      }
    }
    // Each box must be out of the running, or taken, by the time that a worse one is taken.
    for (const int64_t box : ranked(row)) {
      const auto worse = std::ranges::find_if(kept, [&](int64_t other) { return outranks(box, other); });
      const std::span before(kept.begin(), worse);
      if (std::ssize(before) >= most_ || std::ranges::contains(before, box)) continue;
      if (is_kept(row, box, before, true) == Answer::kYes) return text("passes over box {}", box);
    }
    return {};
  }

 private:
  [[nodiscard]] int64_t count() const { return scores_.dims()[2]; }
  [[nodiscard]] double score(int64_t row, int64_t box) const { return number_at(scores_.values, row * count() + box); }
  [[nodiscard]] double slack(int64_t row, int64_t box) const {
    return scores_.variance && unit_ > 0 ? kBar * std::sqrt(number_at(scores_.variance, row * count() + box)) : 0;
  }

  // Those that may score enough, best first.
  [[nodiscard]] Dims ranked(int64_t row) const {
    Dims order = indices_below(count());
    std::erase_if(order, [&](int64_t box) { return !(score(row, box) + slack(row, box) > score_limit_); });
    std::ranges::stable_sort(order, std::greater{}, [&](int64_t box) { return score(row, box); });
    return order;
  }

  [[nodiscard]] Answer overlap(const Box& a, const Box& b, bool with_slack) const {
    const double width = std::min(a.high[0], b.high[0]) - std::max(a.low[0], b.low[0]);
    const double height = std::min(a.high[1], b.high[1]) - std::max(a.low[1], b.low[1]);
    const double edge = with_slack ? a.slack + b.slack : 0;
    if (!(width > -edge && height > -edge) || std::min({a.side(0), a.side(1), b.side(0), b.side(1)}) <= 0)
      return Answer::kNo;
    const double shared = std::max(width, 0.0) * std::max(height, 0.0);
    const double either = a.side(0) * a.side(1) + b.side(0) * b.side(1) - shared;
    const double ratio = shared / either;
    // Sizes and areas that float32 holds are computed exactly, and then only the quotient rounds.
    const bool is_exact = static_cast<float>(ratio) == ratio && static_cast<float>(either) == either;
    const double rounding = with_slack && !is_exact ? 2 * kBar * unit_ * ratio : 0;
    return exceeds(ratio, overlap_limit_,
                   rounding + 4 * edge * (a.side(0) + a.side(1) + b.side(0) + b.side(1)) / either);
  }

  [[nodiscard]] Answer is_kept(int64_t row, int64_t box, std::span<const int64_t> better, bool with_slack) const {
    Answer answer = exceeds(score(row, box), score_limit_, with_slack ? slack(row, box) : 0);
    const Box* boxes = &boxes_[row / classes() * count()];
    for (const int64_t other : better) {
      const Answer overlaps = overlap(boxes[box], boxes[other], with_slack);
      if (overlaps == Answer::kYes) return Answer::kNo;
      if (overlaps == Answer::kEither) answer = std::min(answer, Answer::kEither);
    }
    return answer;
  }

  Estimate scores_;
  std::vector<Box> boxes_;
  int64_t most_;
  double overlap_limit_, score_limit_, unit_;
};

std::string objection_to(const Selection& selection, const Tensor& got, const Dims& limits) {
  if (got.dims()[1] != 3) return text("the engine gives {}", got.type_text());
  std::vector<Dims> kept(selection.rows());
  const Dims triples = integers_of(got);
  for (size_t i = 0; i < triples.size(); i += 3) {
    const std::span triple = std::span(triples).subspan(i, 3);
    if (!std::ranges::equal(triple, limits, [](int64_t at, int64_t limit) { return at >= 0 && at < limit; })) {
      return text("the engine selects {}, which does not exist", to_text(triple));
    }
    kept[triple[0] * selection.classes() + triple[1]].push_back(triple[2]);
  }
  for (int64_t row = 0; row < selection.rows(); ++row) {
    const std::string objection = selection.objection(row, kept[row]);
    if (objection.empty()) continue;
    return text("in class {} of image {} the engine {}", row % selection.classes(), row / selection.classes(),
                objection);
  }
  return {};
}

void infer_suppression(ShapeContext& c) {
  c.require_rank(0, 3, 3);
  c.require_rank(1, 3, 3);
  c.require_float(0);
  unify(c.shape(0)[2], 4, "the length of a box and 4");
  unify(c.shape(0)[0], c.shape(1)[0], "the batch sizes");
  unify(c.shape(0)[1], c.shape(1)[2], "the numbers of boxes and of scores");
  c.set_type(DType::kInt64, {Dim::unknown(), 3});
  c.set_cost(product(c.shape(1)));
}

void evaluate_suppression(EvalContext& c) {
  const auto selection = std::make_shared<const Selection>(c);
  bool has_tie = false;
  Dims triples;
  for (int64_t row = 0; row < selection->rows(); ++row) {
    for (const int64_t box : selection->select(row, has_tie)) {
      triples.insert(triples.end(), {row / selection->classes(), row % selection->classes(), box});
    }
  }
  const Estimate result(tensor_of(DType::kInt64, {std::ssize(triples) / 3, 3}, triples));
  if (has_tie) {
    c.set_open_output(
        result, [selection, limits = c.dims(1)](const Tensor& got) { return objection_to(*selection, got, limits); });
  } else {
    c.set_output(result);
  }
}

const Register kSuppressionOps{
    Kind::kCompute,
    {{.name = "NonMaxSuppression", .since = 10, .infer = infer_suppression, .evaluate = evaluate_suppression}}};

}  // namespace
}  // namespace assay::ops
