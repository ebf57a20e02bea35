#include "assay/independence/rules.h"
#include "assay/ops/shapes.h"

// Operators whose every result follows from the inputs at its own position.
namespace assay::independence {
namespace {

void broadcast_together(Step& s, const Dims& inputs) {
  int64_t rank = 0;
  for (const int64_t i : inputs) rank = std::max(rank, s.rank(i));
  for (const int64_t i : inputs) s.follow_aligned(i, ops::indices_below(rank));
}

}  // namespace

void broadcasting(Step& s) {
  broadcast_together(s, ops::indices_below(s.c.node().is("CastLike") ? 1 : std::ssize(s.c.node().inputs())));
}

void on_first_input(Step& s) { broadcast_together(s, {0}); }
void quantized_binary(Step& s) { broadcast_together(s, {0, 3}); }
void quantized_where(Step& s) { broadcast_together(s, {0, 1, 4}); }

// A list of scales lies along one axis. Scales for blocks have every axis of the input.
void quantization(Step& s) {
  const int64_t rank = s.rank(0);
  if (s.c.integer("block_size", 0) != 0) return s.follow(0, Dims(rank, kAcross));
  if (product(s.c.shape(1)) == 1) return on_first_input(s);
  const int64_t axis = ops::axis_in(s.c.integer("axis", 1), rank);
  s.follow(0, axes_except(rank, axis, axis + 1));
}

void dynamic_quantization(Step& /*s*/) { refuse_mixing("takes one scale from all the rows"); }

}  // namespace assay::independence
