#include <algorithm>

#include "assay/ops/compose.h"
#include "assay/ops/shapes.h"

// Sequences of tensors, and optionals.
namespace assay::ops {
namespace {

Type sequence_type(const ShapeContext& c, size_t i) {
  if (c.type(i).kind == Type::Kind::kUnknown) throw NotKnown();
  if (!c.type(i).is_sequence()) invalid_model("input {} must be a sequence, but is {}", i, c.type(i).to_text());
  return Type::sequence(c.type(i).dtype, c.type(i).shape);
}

Type sequence_like(const ShapeContext& c, size_t i) { return Type::sequence(c.dtype(i), c.type(i).shape); }

void set_items(EvalContext& c, std::span<const Estimate> items) {
  c.set_output(Estimate::sequence_of(c.output_type().dtype, items));
}

// The position in input `i`, or else that of the last item. Insertion may also be behind the last.
int64_t position_in(const EvalContext& c, size_t i, bool may_be_end) {
  const int64_t length = c.input(0).values.size();
  if (may_be_end && (!c.has_input(i) || c.input_integer(i) == length)) return length;
  const int64_t position = c.has_input(i) ? c.input_integer(i) : -1;
  if (position < -length || position >= length) {
    invalid_model("there is no position {} in a sequence of {}", position, counted(length, "tensor"));
  }
  return index_in(position, length);
}

void infer_construct(ShapeContext& c) {
  Type type = Type::sequence(c.common_dtype(), c.type(0).shape);
  for (size_t i = 1; i < c.input_count(); ++i) type = either(type, sequence_like(c, i));
  c.set_type(type);
}

// An engine may give an empty sequence without its type.
void infer_insert(ShapeContext& c) {
  const Type type = sequence_type(c, 0);
  if (type.dtype != c.dtype(1) && type.dtype != DType::kUndefined) {
    invalid_model("it cannot put {} into a sequence of {}", c.dtype(1), type.dtype);
  }
  c.set_type(either(Type::sequence(c.dtype(1), type.shape), sequence_like(c, 1)));
}

void evaluate_insert(EvalContext& c) {
  std::vector<Estimate> items = c.input(0).items();
  items.insert(items.begin() + position_in(c, 2, true), c.input(1));
  set_items(c, items);
}

void evaluate_erase(EvalContext& c) {
  std::vector<Estimate> items = c.input(0).items();
  items.erase(items.begin() + position_in(c, 1, false));
  set_items(c, items);
}

void infer_sequence_split(ShapeContext& c) {
  const int64_t axis = axis_in(c.integer("axis", 0), c.rank(0));
  Shape shape = c.shape(0);
  shape[axis] = c.has_input(1) ? Dim::unknown() : 1;
  if (!c.flag("keepdims", true) && !c.has_input(1)) shape.erase(shape.begin() + axis);
  c.set_type(Type::sequence(c.dtype(0), shape));
}

// A scalar is the length of each part but the last.
void evaluate_sequence_split(EvalContext& c) {
  const int64_t axis = axis_in(c.integer("axis", 0), c.rank(0));
  const int64_t size = c.dims(0)[axis];
  const bool is_listed = c.has_input(1) && c.rank(1) > 0;
  Dims lengths = c.has_input(1) ? c.input_integers(1) : Dims{1};
  if (std::ranges::any_of(lengths,
                          [&](int64_t length) { return is_listed ? length < 0 || length > size : length < 1; }) ||
      (is_listed && std::ranges::fold_left(lengths, Dim(), std::plus{}) != size)) {
    invalid_model("it cannot split an axis of size {} into {}", size, to_text(lengths));
  }
  require_memory_for(byte_size(DType::kComplex128, size) * 16);
  if (!is_listed) lengths.assign(size > 0 ? (size - 1) / lengths[0] + 1 : 0, std::min(lengths[0], size));
  Composer k(c);
  std::vector<Estimate> items;
  int64_t first = 0;
  for (const int64_t length : lengths) {
    const bool drops_axis = !c.has_input(1) && !c.flag("keepdims", true);
    items.push_back(drops_axis ? slice_at(c.input(0), axis, first)
                               : k.slice(k.input(0), axis, first, first + length).estimate);
    first += length;
  }
  set_items(c, items);
}

void infer_sequence_concat(ShapeContext& c) {
  Type type = sequence_type(c, 0);
  if (type.shape) {
    const bool adds_axis = c.flag("new_axis");
    const int64_t axis = axis_in(c.integer("axis"), std::ssize(*type.shape) + (adds_axis ? 1 : 0));
    if (adds_axis) type.shape->insert(type.shape->begin() + axis, 1);
    (*type.shape)[axis] = Dim::unknown();
  }
  c.set_type(Type::tensor(type.dtype, type.shape));
}

void evaluate_sequence_concat(EvalContext& c) {
  const std::vector<Estimate> items = c.input(0).items();
  if (items.empty()) invalid_model("its sequence is empty");
  if (c.flag("new_axis")) {
    c.set_output(stack(items, axis_in(c.integer("axis"), items[0].values.rank() + 1)));
    return;
  }
  Composer k(c);
  k.set_output(k("Concat", {items.begin(), items.end()}, k.attributes({"axis"})));
}

void set_like_input(ShapeContext& c, bool is_optional) {
  Type type = c.type(0);
  type.is_optional = is_optional;
  c.set_type(type);
}

void infer_optional(ShapeContext& c) {
  c.ignore("type");
  if (c.has_input(0)) set_like_input(c, true);
}

bool has_element(const EvalContext& c) { return c.has_input(0) && c.input(0).dtype != DType::kNone; }

void evaluate_get(EvalContext& c) {
  if (!has_element(c)) invalid_model("its optional holds nothing");
  c.set_output(c.input(0));
}

// For results that depend on no element.
void set_number(EvalContext& c, int64_t number) {
  c.set_sizes({number});
  c.set_output(list({number}).estimate.values);
}

const Register kSequencesOps{
    Kind::kMove,
    {
        {.name = "SequenceEmpty",
         .since = 11,
         .infer = [](ShapeContext& c) { c.set_type(Type::sequence(dtype_from_onnx(c.integer("dtype", 1)))); },
         .evaluate = [](EvalContext& c) { set_items(c, {}); }},
        {.name = "SequenceConstruct",
         .since = 11,
         .infer = infer_construct,
         .evaluate = [](EvalContext& c) { set_items(c, c.inputs()); }},
        {.name = "SequenceInsert", .since = 11, .infer = infer_insert, .evaluate = evaluate_insert},
        {.name = "SequenceErase",
         .since = 11,
         .infer = [](ShapeContext& c) { c.set_type(sequence_type(c, 0)); },
         .evaluate = evaluate_erase},
        {.name = "SequenceAt",
         .since = 11,
         .infer = [](ShapeContext& c) { c.set_type(Type::tensor(sequence_type(c, 0).dtype, c.type(0).shape)); },
         .evaluate = [](EvalContext& c) { c.set_output(c.input(0).item(position_in(c, 1, false))); }},
        {.name = "SequenceLength",
         .since = 11,
         .infer =
             [](ShapeContext& c) {
               sequence_type(c, 0);
               c.set_type(DType::kInt64, {});
             },
         .evaluate = [](EvalContext& c) { set_number(c, c.input(0).values.size()); }},
        {.name = "SplitToSequence", .since = 11, .infer = infer_sequence_split, .evaluate = evaluate_sequence_split},
        {.name = "ConcatFromSequence",
         .since = 11,
         .infer = infer_sequence_concat,
         .evaluate = evaluate_sequence_concat},
        {.name = "Optional",
         .since = 15,
         .infer = infer_optional,
         .evaluate = [](EvalContext& c) { c.set_output(c.has_input(0) ? c.input(0) : Estimate(Tensor::none())); }},
        {.name = "OptionalHasElement",
         .since = 15,
         .infer = [](ShapeContext& c) { c.set_type(DType::kBool, {}); },
         .evaluate = [](EvalContext& c) { set_number(c, has_element(c) ? 1 : 0); }},
        {.name = "OptionalGetElement",
         .since = 15,
         .infer = [](ShapeContext& c) { set_like_input(c, false); },
         .evaluate = evaluate_get},
    }};

}  // namespace
}  // namespace assay::ops
