#pragma once

#include "assay/ops/context.h"

// What the proof knows of each tensor, and one node's step from inputs to outputs. A row is one sample of the batch.
namespace assay::independence {

// The number of rows, as a symbol. The proof names every other dynamic size too, so no name in the file can clash.
const Dim& batch_size();
bool mentions_batch(const Dim& size);

// Empty unless b divides a at every size.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);

// Where a tensor keeps its rows. The axis has outer × batch × inner entries, and entry i belongs to the row
// i / inner % batch. No other axis has a size that depends on the batch.
struct RowLayout {
  int64_t axis = 0;
  Dim outer = 1, inner = 1;

  [[nodiscard]] Dim size() const { return outer * batch_size() * inner; }
  friend bool operator==(const RowLayout&, const RowLayout&) = default;
};

// Says that each integer of a tensor is stride × the number of its row + an offset in [0, bound).
struct IndexRange {
  Dim stride, bound;
};

// A tensor with neither `rows` nor `depends_on_batch_size` is "shared": the same for a request alone as in any batch.
struct Fact {
  // Each row's part of the tensor is what that row would give alone, unless `numbered_by` is set.
  std::optional<RowLayout> rows;
  // For a list of sizes, whether each depends on the batch size. It is empty if none does.
  std::vector<bool> depends_on_batch_size;

  // The node that numbered the rows, if the values depend on a row's place in the batch.
  const Node* numbered_by = nullptr;
  std::optional<IndexRange> index;
  // Whether the last axis holds coordinates, as for GatherND, of which the first is the row's number and the others do
  // not depend on the row's place in the batch.
  bool is_row_coordinate = false;

  [[nodiscard]] bool is_shared() const { return !rows && depends_on_batch_size.empty(); }
};

// Marks an input's axis along which the operator combines, picks or moves values, so the rows may not lie on it.
inline constexpr int64_t kAcross = -1;

// 0, 1, ..., rank - 1, with kAcross in [first, last).
Dims axes_except(int64_t rank, int64_t first, int64_t last);

// A rule says where the axes of each input go, or else sets `rows` and accepts the inputs that it has dealt with.
// Every other input must be shared. Rules refuse by throwing an Error whose message follows the node's name.
class Step {
 public:
  // Whether a shared input may have the size 1 where the others have their rows.
  enum class Fit : uint8_t { kBroadcasts, kExact };

  Step(ops::ShapeContext context, std::vector<Fact> facts, Type first_output);

  // `to` has, for each axis of input `i`, the axis of the output that it becomes, or kAcross. An input that is left out
  // is passed over.
  void follow(size_t i, Dims to, Fit fit = Fit::kBroadcasts);
  // The input's last axes face those of `to`, as in NumPy's broadcasting.
  void follow_aligned(size_t i, const Dims& to);
  // The rows of the input may lie only on that axis, which becomes the output's axis `to`.
  void follow_only(size_t i, int64_t axis = 0, int64_t to = 0, Fit fit = Fit::kExact);
  void accept(size_t i) { is_accepted_.at(i) = true; }

  // 0 for an input that is left out.
  [[nodiscard]] int64_t rank(size_t i) const { return c.has_input(i) ? c.rank(i) : 0; }
  [[nodiscard]] const Fact& fact(size_t i) const;
  [[nodiscard]] const RowLayout& rows_of(size_t i) const;
  [[nodiscard]] bool depends_on_batch_size(size_t i, size_t element) const;
  // As shape inference has it, for the first output.
  [[nodiscard]] const Shape& output_shape() const;

  // Checks the inputs against each other, and gives what is known of the first output.
  Fact finish();

  ops::ShapeContext c;
  std::optional<RowLayout> rows;
  std::vector<int64_t> output_axes;  // of the rows in each output, where they differ from output to output
  std::vector<Type> output_types;    // where the rule knows better than shape inference
  // Set if row numbers served only to let each row index itself, so that the output does not depend on a row's place.
  bool consumes_row_numbers = false;

 private:
  struct Operand {
    size_t input;
    Dims to;
    Fit fit;
  };

  void place_rows(const Operand& operand);
  void require_fit(const Operand& operand, int64_t axis) const;

  std::vector<Fact> facts_;
  Type first_output_;
  std::vector<bool> is_accepted_;
  std::vector<Operand> operands_;
};

[[noreturn]] void refuse_mixing(std::string_view how = "works across the batch axis");
[[noreturn]] void refuse_batch_size();

}  // namespace assay::independence
