#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"

// Convolutions and pools, with their padding spelt out.
namespace assay::repair {
namespace {

constexpr int64_t kMostTaps = 128;
constexpr int64_t kMostGroups = 128;

struct SlidingWindow {
  Dims kernel, strides, dilations;
  Dims pads;   // all the starts, and then all the ends
  Dims extra;  // in the same form: what ceil_mode adds, which no average counts

  [[nodiscard]] int64_t span(size_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
};

bool has_any(const Dims& sizes) {
  return std::ranges::any_of(sizes, [](int64_t size) { return size != 0; });
}

SlidingWindow sliding_window_of(const Draft& d) {
  const auto axes = static_cast<size_t>(d.rank(d.input()) - 2);
  SlidingWindow w{attribute_or(d.node, "kernel_shape", Dims()), attribute_or(d.node, "strides", Dims(axes, 1)),
                  attribute_or(d.node, "dilations", Dims(axes, 1)), attribute_or(d.node, "pads", Dims(2 * axes)),
                  Dims(2 * axes)};
  const std::string mode = d.word("auto_pad", "NOTSET");
  for (size_t i = 0; i < axes; ++i) {
    const auto axis = static_cast<int64_t>(i) + 2;
    if (w.kernel.size() == i) w.kernel.push_back(d.fixed_size(d.input(1), axis));
    int64_t total = 0;
    if (mode.starts_with("SAME")) {
      const int64_t rest = w.strides[i] == 1 ? 0 : (d.fixed_size(d.input(), axis) - 1) % w.strides[i];
      total = std::max<int64_t>(w.span(i) - 1 - rest, 0);
    }
    if (mode != "NOTSET") {
      w.pads[i] = mode == "SAME_LOWER" ? total - total / 2 : total / 2;
      w.pads[i + axes] = total - w.pads[i];
    }
    if (!d.flag("ceil_mode") || w.strides[i] == 1) continue;
    const int64_t covered = (d.fixed_size(d.output(), axis) - 1) * w.strides[i] + w.span(i);
    w.extra[i + axes] = std::max<int64_t>(covered - d.fixed_size(d.input(), axis) - w.pads[i] - w.pads[i + axes], 0);
  }
  return w;
}

Value* padded(Draft& d, Value* x, const Dims& pads, double fill) {
  if (!has_any(pads)) return x;
  Dims all = pads;
  all.insert(all.begin() + std::ssize(pads) / 2, 2, 0);
  all.insert(all.begin(), 2, 0);
  return d("Pad", {x, d.list(all), fill != 0 ? d.number(x, fill) : nullptr});
}

Value* padded_input(Draft& d, const SlidingWindow& w) {
  const DType dtype = d.dtype(d.input());
  const double lowest = is_float(dtype) ? -INFINITY : lowest_of(dtype);
  Dims both = w.pads;
  for (auto [pad, extra] : std::views::zip(both, w.extra)) pad += extra;
  return padded(d, d.input(), both, d.node.is("MaxPool") ? lowest : 0);
}

// One plane that is 1 where a value counts for an average.
Value* counted_places(Draft& d, const SlidingWindow& w) {
  Value* shape = d.concat({d.list({1, 1}), d.sizes(d.input(), 2, d.rank(d.input()))}, 0);
  Value* ones = d("Expand", {d.number(d.input(), 1), shape});
  return padded(d, padded(d, ones, w.pads, d.flag("count_include_pad") ? 1 : 0), w.extra, 0);
}

bool leaves_places_out(const Draft& d, const SlidingWindow& w) {
  return d.node.is("AveragePool") && (has_any(w.extra) || (has_any(w.pads) && !d.flag("count_include_pad")));
}

// Its second output counts places in the tensor that it reads.
void require_no_indices(const Draft& d) {
  if (d.output(1) != nullptr) unsupported("it gives indices too");
}

bool spell_out_padding(Draft& d) {
  const SlidingWindow w = sliding_window_of(d);
  if (d.form == 0) {
    if (d.word("auto_pad", "NOTSET") == "NOTSET") return false;
    return d.give(d.again(d.node.inputs(), {without("auto_pad"), {"pads", w.pads}}));
  }
  if (!has_any(w.pads) && !has_any(w.extra) && !d.flag("ceil_mode")) return false;
  require_no_indices(d);
  const auto slide = [&](Value* x) {
    Values inputs = d.node.inputs();
    inputs[0] = x;
    return d.again(inputs,
                   {without("auto_pad"), without("pads"), without("ceil_mode"), without("count_include_pad")})[0];
  };
  Value* y = slide(padded_input(d, w));
  return d.give(leaves_places_out(d, w) ? d("Div", {y, slide(counted_places(d, w))}) : y);
}

// Combines what each place of the kernel sees, one axis after the other.
Value* over_taps(Draft& d, const SlidingWindow& w, Value* x, const std::string& op_type) {
  for (size_t i = 0; i < w.kernel.size(); ++i) {
    Value* total = nullptr;
    for (int64_t start = 0; start < w.span(i); start += w.dilations[i]) {
      const int64_t behind = w.span(i) - 1 - start;
      Value* tap = d.slice(x, static_cast<int64_t>(i) + 2, start, behind > 0 ? -behind : INT32_MAX, w.strides[i]);
      total = total != nullptr ? d(op_type, {total, tap}) : tap;
    }
    x = total;
  }
  return x;
}

bool pool_from_slices(Draft& d) {
  const SlidingWindow w = sliding_window_of(d);
  require_no_indices(d);
  if (std::ranges::fold_left(w.kernel, 0, std::plus{}) > kMostTaps) unsupported("its kernel is too large");
  Value* x = padded_input(d, w);
  if (d.node.is("MaxPool")) return d.give(over_taps(d, w, x, "Max"));
  const DType own = d.dtype(x);
  const auto widened = [&](Value* value) { return bits_of(own) < 32 ? d.cast(value, DType::kFloat32) : value; };
  x = widened(x);
  if (d.node.is("LpPool")) {
    const auto p = static_cast<double>(d.node.integer_or("p", 2));
    Value* total = over_taps(d, w, d("Pow", {d("Abs", {x}), d.number(x, p)}), "Add");
    return d.give(d.cast(p == 2 ? d("Sqrt", {total}) : d("Pow", {total, d.number(x, 1 / p)}), own));
  }
  Value* count = leaves_places_out(d, w) ? over_taps(d, w, widened(counted_places(d, w)), "Add")
                                         : d.number(x, static_cast<double>(count_of(w.kernel)));
  return d.give(d.cast(d("Div", {over_taps(d, w, x, "Add"), count}), own));
}

// The weights of a Conv and of a ConvTranspose both have their groups along the first axis.
bool convolve_group_by_group(Draft& d) {
  const int64_t groups = d.node.integer_or("group", 1);
  if (groups == 1) return false;
  if (groups > kMostGroups) unsupported("it has over {} groups", kMostGroups);
  Values parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](Value* whole, int64_t axis) {
      const int64_t size = d.fixed_size(whole, axis) / groups;
      return d.slice(whole, axis, group * size, (group + 1) * size);
    };
    Values inputs{share(d.input(), 1), share(d.input(1), 0)};
    if (d.input(2) != nullptr) inputs.push_back(share(d.input(2), 0));
    parts.push_back(d.again(inputs, {without("group")})[0]);
  }
  return d.give(d.concat(parts, 1));
}

const Register kWindows{
    {.name = "group-by-group",
     .text = "one convolution for each group",
     .operators = {"Conv", "ConvTranspose"},
     .write = convolve_group_by_group,
     .rank = 5},
    {.name = "explicit-padding",
     .text = "padded explicitly",
     .operators = {"AveragePool", "Conv", "LpPool", "MaxPool"},
     .write = spell_out_padding,
     .forms = 2},
    {.name = "pool-from-slices",
     .text = "computed from one slice for each place of its kernel",
     .operators = {"AveragePool", "LpPool", "MaxPool"},
     .write = pool_from_slices,
     .rank = 5},
};

}  // namespace
}  // namespace assay::repair
