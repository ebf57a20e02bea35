#include "assay/independence/step.h"

#include <algorithm>

#include "assay/ops/shapes.h"

namespace assay::independence {

const Dim& batch_size() {
  static const Dim kBatch = Dim::named("batch");
  return kBatch;
}

bool mentions_batch(const Dim& size) { return !size.is_number() && size.to_text().contains("batch"); }

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  Dim quotient = a / b;
  return is_same(quotient * b, a) ? std::optional(std::move(quotient)) : std::nullopt;
}

Dims axes_except(int64_t rank, int64_t first, int64_t last) {
  Dims axes = ops::indices_below(rank);
  for (int64_t& axis : axes) {
    if (axis >= first && axis < last) axis = kAcross;
  }
  return axes;
}

void refuse_mixing(std::string_view how) {
  unsupported("{}, so a request's answer may depend on the others in its batch", how);
}

void refuse_batch_size() { refuse_mixing("takes the batch size as a value"); }

Step::Step(ops::ShapeContext context, std::vector<Fact> facts, Type first_output)
    : c(std::move(context)),
      facts_(std::move(facts)),
      first_output_(std::move(first_output)),
      is_accepted_(facts_.size()) {}

void Step::follow(size_t i, Dims to, Fit fit) {
  if (!c.has_input(i)) return;
  if (std::ssize(to) != c.rank(i)) unsupported("has an input of an unexpected rank");
  if (!fact(i).depends_on_batch_size.empty()) refuse_batch_size();
  accept(i);
  operands_.push_back({i, std::move(to), fit});
}

void Step::follow_aligned(size_t i, const Dims& to) {
  follow(i, Dims(to.end() - std::min(rank(i), std::ssize(to)), to.end()));
}

void Step::follow_only(size_t i, int64_t axis, int64_t to, Fit fit) {
  Dims axes(rank(i), kAcross);
  if (axis < std::ssize(axes)) axes[axis] = to;
  follow(i, std::move(axes), fit);
}

const Fact& Step::fact(size_t i) const {
  static const Fact kShared;
  return i < facts_.size() ? facts_[i] : kShared;
}

const RowLayout& Step::rows_of(size_t i) const {
  const std::optional<RowLayout>& layout = fact(i).rows;
  if (!layout) refuse_mixing("shapes or picks from a shared tensor by the batch");
  return *layout;
}

bool Step::depends_on_batch_size(size_t i, size_t element) const {
  if (fact(i).rows) refuse_mixing("takes its sizes from the requests' values");
  return !fact(i).depends_on_batch_size.empty() && fact(i).depends_on_batch_size.at(element);
}

const Shape& Step::output_shape() const {
  if (!first_output_.shape) throw ops::NotKnown();
  return *first_output_.shape;
}

void Step::place_rows(const Operand& operand) {
  std::optional<RowLayout> layout = fact(operand.input).rows;
  if (!layout) return;
  layout->axis = operand.to.at(layout->axis);
  if (layout->axis == kAcross || std::ranges::count(operand.to, layout->axis) > 1) refuse_mixing();
  if (rows && rows != layout) refuse_mixing("pairs the rows of one input with other rows of another");
  rows = layout;
}

// A shared tensor with several entries along the batch axis would give each place in the batch another one.
void Step::require_fit(const Operand& operand, int64_t axis) const {
  if (fact(operand.input).rows) return;
  for (size_t own = 0; own < operand.to.size(); ++own) {
    if (operand.to[own] != axis || (operand.fit == Fit::kBroadcasts && c.shape(operand.input)[own] == 1)) continue;
    unsupported("lays \"{}\" along the batch axis, though its size does not follow the batch",
                c.node().inputs()[operand.input]->name);
  }
}

Fact Step::finish() {
  Fact result;
  for (size_t i = 0; i < facts_.size(); ++i) {
    if (!is_accepted_[i] && !facts_[i].depends_on_batch_size.empty()) refuse_batch_size();
    if (!is_accepted_[i] && facts_[i].rows)
      refuse_mixing(text("applies \"{}\", which comes from the requests, to all rows", c.node().inputs()[i]->name));
    if (result.numbered_by == nullptr && !consumes_row_numbers) result.numbered_by = facts_[i].numbered_by;
  }
  for (const Operand& operand : operands_) place_rows(operand);
  if (!rows) refuse_mixing();
  const int64_t axis = rows->axis;
  for (const Operand& operand : operands_) require_fit(operand, axis);
  result.rows = rows;
  return result;
}

}  // namespace assay::independence
