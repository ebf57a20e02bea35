#include <algorithm>

#include "assay/ops/heads.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// RotaryEmbedding and GroupQueryAttention, of exported language models.
namespace assay::ops {
namespace {

// [batch, length], counting up from each sample's start.
Item positions_from(Composer& k, const Shape& shape, const std::function<int64_t(int64_t)>& start_of) {
  return k.made(DType::kInt64, shape, [&](const Dims& dims) {
    Dims positions(count_of(dims));
    for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = start_of(i / dims[1]) + i % dims[1];
    return tensor_of(DType::kInt64, dims, positions);
  });
}

// A single position is that of the first token.
void compose_rotary(Composer& k) {
  ShapeContext& c = k.c;
  c.require_rank(0, 3, 4);
  c.require_rank(2, 2, 2);
  c.ignore("scale");
  c.ignore("is_packed_batching");
  int64_t heads = c.integer("num_heads", 0);
  if (c.rank(0) == 3 && heads == 0) {
    const Dim count = c.shape(2)[1] == 0 ? 0 : c.shape(0)[2] / (2 * c.shape(2)[1]);
    if (!count.is_number()) throw NotKnown();
    heads = count.value();
  }
  const Item x = c.rank(0) == 3 ? split_heads(k, k.input(0), heads) : k.input(0);
  if (c.rank(1) == 2 && product(c.shape(1)) != 1)
    unify(c.shape(1)[0], x.shape()[0], "the rows of positions and the batch size");
  const Item positions = c.rank(1) == 2 ? k.input(1) : positions_from(k, {1, x.shape()[2]}, [&](int64_t) {
    return std::clamp<int64_t>(c.input_integer(1), INT32_MIN, INT32_MAX);
  });
  const int64_t turned = c.integer("rotary_embedding_dim", 0);
  const auto cache = [&](size_t i) { return turned > 0 ? k.slice(k.input(i), 1, 0, turned / 2) : k.input(i); };
  const Item y = rotate(k, x, positions, cache(2), cache(3), c.flag("interleaved"));
  k.set_output(c.rank(0) == 3 ? merge_heads(k, y) : y);
}

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
};

// Where each sample's tokens lie in the cache. A first prompt starts at 0, and may be padded at its end.
class Cache {
 public:
  Cache(Composer& composer, const Shape& query) : k_(composer), batch_(query[0]), fresh_(query[2]) {
    const ShapeContext& c = k_.c;
    unify(product(c.shape(kLastPositions)), batch_, "the numbers of lengths and of samples");
    if (c.has_input(kPastKey)) c.require_rank(kPastKey, 4, 4);
    past_ = c.has_input(kPastKey) ? c.shape(kPastKey)[2] : 0;
    if (!c.knows_elements(kTotalLength) || !c.knows_elements(kLastPositions) || !past_.is_number() ||
        !fresh_.is_number())
      return;
    const int64_t total = c.input_integer(kTotalLength);
    room_ = std::max(total, past_.value());
    for (const int64_t last : c.input_integers(kLastPositions)) {
      const int64_t start = total == fresh_.value() ? 0 : std::clamp<int64_t>(last, -1, INT32_MAX) + 1 - fresh_.value();
      if (last < 0 || last >= room_.value() || start < 0 || start > past_.value()) {
        invalid_model("a sequence that ends at {} does not fit {} past tokens and {} new ones", last, past_.value(),
                      fresh_.value());
      }
      starts_.push_back(start);
      lasts_.push_back(last);
    }
  }

  [[nodiscard]] const Dim& room() const { return room_; }
  // What the cache holds past a sample's end, and what a token of padding gives, is left open.
  [[nodiscard]] bool is_unused(int64_t sample, int64_t place) const { return place > lasts_[sample]; }
  [[nodiscard]] bool is_padding(int64_t sample, int64_t token) const {
    return is_unused(sample, starts_[sample] + token);
  }

  [[nodiscard]] Item positions() const {
    return positions_from(k_, {batch_, fresh_}, [&](int64_t sample) { return starts_[sample]; });
  }

  // The past up to each sample's start, then the new tokens, then zeros.
  [[nodiscard]] Item present(const Item& past, const Item& fresh) const {
    const Shape& shape = fresh.shape();
    unify(shape[0], batch_, "the batch sizes");
    const Item zeros = k_.zeros(fresh.dtype(), {shape[0], shape[1], 1, shape[3]});
    const Item all =
        k_("Concat", past ? std::vector{past, fresh, zeros} : std::vector{fresh, zeros}, {with("axis", 2)});
    const Item picks = k_.made(DType::kInt64, {shape[0], shape[1], room_, 1}, [&](const Dims& dims) {
      Dims rows(count_of(dims));
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        const int64_t at = i % dims[2];
        const int64_t start = starts_[i / dims[2] / dims[1]];
        rows[i] = at < start ? at : past_.value() + std::min(at - start, fresh_.value());
      }
      return tensor_of(DType::kInt64, dims, rows);
    });
    return k_("GatherND", {all, picks}, {with("batch_dims", 2)});
  }

  [[nodiscard]] Item visible(bool is_causal, int64_t window) const {
    return visibility_mask(k_, {batch_, fresh_, room_}, [&](int64_t sample, int64_t query, int64_t key) {
      const int64_t newest = is_causal ? std::min(starts_[sample] + query, lasts_[sample]) : lasts_[sample];
      return key <= newest && (window <= 0 || newest - key < window);
    });
  }

 private:
  Composer& k_;
  Dim batch_, fresh_, past_;
  Dim room_ = Dim::unknown();
  Dims starts_, lasts_;
};

// Without a key and a value, they stand beside the query.
AttentionInputs heads_of(Composer& k) {
  k.c.require_rank(kQuery, 3, 3);
  const int64_t heads = k.c.integer("num_heads");
  const int64_t shared = k.c.integer("kv_num_heads");
  if (heads < 1 || shared < 1 || heads % shared != 0 || heads > INT32_MAX)
    invalid_model("{} heads cannot share {}", heads, shared);
  if (k.c.has_input(kKey)) {
    return {.query = split_heads(k, k.input(kQuery), heads),
            .key = split_heads(k, k.input(kKey), shared),
            .value = split_heads(k, k.input(kValue), shared)};
  }
  const Item all = split_heads(k, k.input(kQuery), heads + 2 * shared);
  return {.query = k.slice(all, 1, 0, heads),
          .key = k.slice(all, 1, heads, heads + shared),
          .value = k.slice(all, 1, heads + shared, heads + 2 * shared)};
}

void compose_grouped(Composer& k) {
  ShapeContext& c = k.c;
  c.ignore("kv_cache_bit_width");
  if (c.string("k_quant_type", "NONE") != "NONE" || c.string("v_quant_type", "NONE") != "NONE" ||
      c.flag("sliding_window_cache") || c.flag("qk_output")) {
    unsupported("the reference has it with a whole cache of floats, and without its scores");
  }
  AttentionInputs a = heads_of(k);
  const Cache cache(k, a.query.shape());
  const double epsilon = c.number("qk_norm_epsilon", 1e-6F);
  const bool rotates = c.flag("do_rotary");
  const bool is_interleaved = c.flag("rotary_interleaved");
  for (const auto& [x, norm] : {std::pair{&a.query, kQueryNorm}, std::pair{&a.key, kKeyNorm}}) {
    if (c.has_input(norm)) *x = k("RMSNormalization", {*x, k.input(norm)}, {with_number("epsilon", epsilon)});
    if (!rotates) continue;
    *x = rotate(k, *x, c.has_input(kPositions) ? k.input(kPositions) : cache.positions(), k.input(kCosines),
                k.input(kSines), is_interleaved);
  }
  a.key = cache.present(k.input(kPastKey), a.key);
  a.value = cache.present(k.input(kPastValue), a.value);
  a.scale = c.number("scale", 0);
  a.softcap = c.number("softcap", 0);
  a.visible = cache.visible(c.flag("causal", true), c.integer("local_window_size", -1));
  if (Item bias = k.input(kBias)) {
    c.require_rank(kBias, 1);
    const Dim missing = cache.room() - bias.shape().back();
    if (missing.is_number()) a.biases = {k("Pad", {bias, list({0, missing.value()}), {}, list({-1})})};
  }
  const bool is_smooth = c.integer("smooth_softmax", 0) == 1;
  a.sink = is_smooth && !c.has_input(kSink) ? Composer::number(a.query, 0) : k.input(kSink);
  k.set_output(k.with_open_rows(attend(k, a), std::bind_front(&Cache::is_padding, &cache)));
  k.set_output(k.with_open_rows(a.key, std::bind_front(&Cache::is_unused, &cache)), 1);
  k.set_output(k.with_open_rows(a.value, std::bind_front(&Cache::is_unused, &cache)), 2);
}

const Register kDecoderOps{Kind::kCompute,
                           {
                               composite("com.microsoft.RotaryEmbedding", 1, compose_rotary),
                               composite("com.microsoft.GroupQueryAttention", 1, compose_grouped),
                           }};

}  // namespace
}  // namespace assay::ops
