#include <algorithm>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// What is added before and after an axis. A negative amount crops it.
struct Margins {
  int64_t before = 0, after = 0;
};

std::vector<std::pair<Dim, Dim>> margins_of(ShapeContext& c) {
  const Shape pads = c.moved_sizes("pads", 1, 11).value_or(Shape{});
  const Dims axes = c.has_input(3) ? c.input_integers(3) : indices_below(c.rank(0));
  if (pads.size() != 2 * axes.size()) invalid_model("pads is {}, but needs {} values", to_text(pads), 2 * axes.size());
  std::vector<std::pair<Dim, Dim>> margins(c.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) margins[axis_in(axes[i], c.rank(0))] = {pads[i], pads[i + axes.size()]};
  return margins;
}

void infer_pad(ShapeContext& c) {
  Shape shape(c.rank(0), Dim::unknown());
  c.set_type(c.dtype(0), shape);  // which stands if the axes are not known
  std::ranges::transform(margins_of(c), c.shape(0), shape.begin(),
                         [](const auto& margins, const Dim& size) { return size + margins.first + margins.second; });
  c.set_type(c.dtype(0), shape);
}

// The index that position `at` repeats among `size` elements, or -1 for the constant.
int64_t source_of(int64_t at, int64_t size, std::string_view mode) {
  if (at >= 0 && at < size) return at;
  if (mode == "constant") return -1;
  if (size <= 0) invalid_model("an empty axis cannot be padded in {} mode", mode);
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase;
}

// Cropping comes first, so what is cropped is never repeated.
Tensor pad_axis(const Tensor& x, int64_t axis, const Margins& margins, std::string_view mode, const Tensor& fill) {
  const int64_t size = x.dims()[axis];
  const int64_t first = -std::clamp<int64_t>(margins.before, -size, 0);
  const int64_t kept = size - first + std::min<int64_t>(margins.after, 0);
  require_memory_for(byte_size(DType::kInt64, size + margins.before + margins.after));
  Dims picks(size + margins.before + margins.after);
  for (int64_t i = 0; i < std::ssize(picks); ++i) {
    const int64_t source = source_of(i - std::max<int64_t>(margins.before, 0), kept, mode);
    picks[i] = source < 0 ? -1 : first + source;
  }
  return take_along(x, axis, picks, fill);
}

void evaluate_pad(EvalContext& c) {
  std::vector<Margins> margins;
  for (const auto& [before, after] : margins_of(c)) margins.push_back({before.value(), after.value()});
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Estimate fill(Tensor::zeros(c.dtype(0), {}));
  if (c.opset() < 11) fill = Estimate(scalar_of(c.dtype(0), c.number("value", 0)));
  if (c.has_input(2) && c.input(2).values.size() > 0) fill = c.input(2);
  if (fill.dtype != c.dtype(0) || fill.values.size() != 1) invalid_model("its constant must be one {}", c.dtype(0));

  c.set_output(move_together(std::array{c.input(0), fill}, [&](std::span<const Tensor> tensors) {
    Tensor x = tensors[0];
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Margins& m = margins[axis];
      if (m.before != 0 || m.after != 0) x = pad_axis(x, axis, m, mode, tensors[1]);
    }
    return x;
  }));
}

void infer_trilu(ShapeContext& c) {
  c.require_rank(0, 2);
  like_first_input(c);
}

void evaluate_trilu(EvalContext& c) {
  const bool upper = c.flag("upper", true);
  const int64_t diagonal = c.has_input(1) ? c.input_integer(1) : 0;
  const int64_t rows = c.dims(0).end()[-2];
  const int64_t cols = c.dims(0).back();
  std::vector<int64_t> picks(count_of(c.dims(0)));
  for (int64_t i = 0; i < std::ssize(picks); ++i) {
    const int64_t above = i % cols - i / cols % rows;
    const bool is_kept = upper ? above >= diagonal : above <= diagonal;
    picks[i] = is_kept ? i : -1;
  }
  c.set_output(c.input(0).moved(
      [&](const Tensor& x) { return take_blocks(x, picks, 1, x.dims(), Tensor::zeros(x.dtype(), {})); }));
}

const Register kPadOps{Kind::kMove,
                       {
                           {.name = "Pad", .since = 2, .infer = infer_pad, .evaluate = evaluate_pad},
                           {.name = "Trilu", .since = 14, .infer = infer_trilu, .evaluate = evaluate_trilu},
                       }};

}  // namespace
}  // namespace assay::ops
