#include <algorithm>
#include <utility>

#include "assay/base/parallel.h"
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

// Each token has three positions: in time, height and width. Each pair of a head's values takes one of them.
void compose_multimodal_rotary(Composer& k) {
  ShapeContext& c = k.c;
  c.require_rank(0, 3, 4);
  c.require_rank(1, 3, 3);
  c.require_rank(2, 2, 2);
  c.ignore("is_packed_batching");
  const Dims sections = c.integers("mrope_section");
  const bool is_woven = c.flag("mrope_layout");
  if (sections.size() != 3 || std::ranges::min(sections) < 0 || std::ranges::max(sections) > INT16_MAX)
    invalid_model("mrope_section needs 3 sizes");
  const int64_t pairs = sections[0] + sections[1] + sections[2];
  const int64_t turned = c.integer("rotary_embedding_dim", 0);
  if (pairs == 0 || (turned > 0 && turned != 2 * pairs))
    invalid_model("mrope_section does not add up to half of what is rotated");
  int64_t heads = c.integer("num_heads", 0);
  if (c.rank(0) == 3 && heads == 0) {
    if (!c.shape(0)[2].is_number()) throw NotKnown();
    heads = c.shape(0)[2].value() / (2 * pairs);
  }
  const Item x = c.rank(0) == 3 ? split_heads(k, k.input(0), heads) : k.input(0);
  Dims streams(pairs);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t in_turn = pair < 3 * sections[pair % 3] ? pair % 3 : 0;
    streams[pair] = is_woven
                        ? in_turn
                        : static_cast<int>(pair >= sections[0]) + static_cast<int>(pair >= sections[0] + sections[1]);
  }
  // The angles of each token become a cache of their own.
  const Dim& batch = c.shape(1)[1];
  const Dim& length = c.shape(1)[2];
  const Item rows =
      Composer::reshape(k.transpose(k("Gather", {k.input(1), list(streams)}), {1, 2, 0}), {batch * length, pairs});
  const double scale = c.number("scale", 1);
  const auto cache = [&](size_t i) {
    const Item own = k("GatherElements", {k.slice(k.input(i), 1, 0, pairs), rows});
    return scale == 1 ? own : k("Mul", {own, Composer::number(own, scale)});
  };
  const Item places = positions_from(k, {batch, length}, [&](int64_t sample) { return sample * length.value(); });
  const Item y = rotate(k, x, places, cache(2), cache(3), c.flag("interleaved"));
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
  kQueryLengths,
};

// Where each sample's tokens lie in the cache. A first prompt starts at 0, and may be padded at its end. A cache with a
// `window` has a fixed size, and drops its oldest rows.
class Cache {
 public:
  Cache(Composer& composer, const Shape& query, int64_t window)
      : k_(composer), batch_(query[0]), fresh_(query[2]), window_(window) {
    const ShapeContext& c = k_.c;
    unify(product(c.shape(kLastPositions)), batch_, "the numbers of lengths and of samples");
    if (c.has_input(kPastKey) || window > 0) c.require_rank(kPastKey, 4, 4);
    past_ = c.has_input(kPastKey) ? c.shape(kPastKey)[2] : 0;
    if (window > 0) room_ = past_;
    const bool has_counts = c.has_input(kQueryLengths);
    if (has_counts) unify(product(c.shape(kQueryLengths)), batch_, "the numbers of query lengths and of samples");
    if (!c.knows_elements(kTotalLength) || !c.knows_elements(kLastPositions) || !past_.is_number() ||
        !fresh_.is_number() || (has_counts && !c.knows_elements(kQueryLengths)))
      return;
    const int64_t total = std::clamp<int64_t>(c.input_integer(kTotalLength), 0, INT32_MAX);
    if (window > past_.value()) invalid_model("a cache of {} rows does not hold a window of {}", past_.value(), window);
    if (window == 0) room_ = std::max(total, past_.value());
    seen_ = window > 0 ? past_ + fresh_ : room_;
    const Dims counts = has_counts ? c.input_integers(kQueryLengths) : Dims();
    for (const int64_t last : c.input_integers(kLastPositions)) {
      const int64_t count = has_counts ? std::clamp<int64_t>(counts[starts_.size()], -1, INT32_MAX) : fresh_.value();
      const int64_t start = total == fresh_.value() && !has_counts && window == 0
                                ? 0
                                : std::clamp<int64_t>(last, -1, INT32_MAX) + 1 - count;
      if (last < 0 || last >= (window > 0 ? total : room_.value()) || start < 0 ||
          start - dropped(start) > past_.value() || count < 0 || count > fresh_.value()) {
        invalid_model("a sequence that ends at {} does not fit {} past tokens and {} new ones", last, past_.value(),
                      fresh_.value());
      }
      starts_.push_back(start);
      lasts_.push_back(last);
    }
  }

  // How many keys the queries are set against.
  [[nodiscard]] const Dim& seen() const { return seen_; }
  // What the cache holds past a sample's end, and what a token of padding gives, is left open.
  [[nodiscard]] bool is_unused(int64_t sample, int64_t place) const {
    return place + dropped(lasts_[sample] + 1) > lasts_[sample];
  }
  [[nodiscard]] bool is_padding(int64_t sample, int64_t token) const {
    return starts_[sample] + token > lasts_[sample];
  }

  [[nodiscard]] Item positions() const {
    return positions_from(k_, {batch_, fresh_}, [&](int64_t sample) { return starts_[sample]; });
  }

  // The past up to each sample's start, then the new tokens, then zeros.
  [[nodiscard]] Item attended(const Item& past, const Item& fresh) const {
    return rows_of(past, fresh, seen_, starts_);
  }

  // The same without the rows that are dropped now.
  [[nodiscard]] Item present(const Item& past, const Item& fresh, const Item& attended) const {
    Dims ends = lasts_;
    for (int64_t& end : ends) ++end;
    return window_ > 0 ? rows_of(past, fresh, room_, ends) : attended;
  }

  [[nodiscard]] Item visible(bool is_causal, int64_t window) const {
    return visibility_mask(k_, {batch_, fresh_, seen_}, [&](int64_t sample, int64_t query, int64_t row) {
      const int64_t newest = is_causal ? std::min(starts_[sample] + query, lasts_[sample]) : lasts_[sample];
      const int64_t key = row + dropped(starts_[sample]);
      return key <= newest && (window <= 0 || newest - key < window);
    });
  }

 private:
  // How many of the first tokens are gone once there are so many. They go as many at a time as the window can spare.
  [[nodiscard]] int64_t dropped(int64_t tokens) const {
    if (window_ == 0 || tokens <= past_.value()) return 0;
    const int64_t spare = past_.value() - window_ + 1;
    return spare * ceil_div(tokens - past_.value(), spare);
  }

  // So many rows, from the first that is left once each sample has so many `tokens`.
  [[nodiscard]] Item rows_of(const Item& past, const Item& fresh, const Dim& count, const Dims& tokens) const {
    const Shape& shape = fresh.shape();
    unify(shape[0], batch_, "the batch sizes");
    const Item zeros = k_.zeros(fresh.dtype(), {shape[0], shape[1], 1, shape[3]});
    const Item all =
        k_("Concat", past ? std::vector{past, fresh, zeros} : std::vector{fresh, zeros}, {with("axis", 2)});
    const Item picks = k_.made(DType::kInt64, {shape[0], shape[1], count, 1}, [&](const Dims& dims) {
      Dims rows(count_of(dims));
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        const int64_t sample = i / dims[2] / dims[1];
        const int64_t at = (i % dims[2]) + dropped(tokens[sample]);
        const int64_t start = starts_[sample];
        rows[i] = at < start ? at - dropped(start) : past_.value() + std::min(at - start, fresh_.value());
      }
      return tensor_of(DType::kInt64, dims, rows);
    });
    return k_("GatherND", {all, picks}, {with("batch_dims", 2)});
  }

  Composer& k_;
  Dim batch_, fresh_, past_;
  int64_t window_;
  Dim room_ = Dim::unknown(), seen_ = Dim::unknown();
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
  if (c.string("k_quant_type", "NONE") != "NONE" || c.string("v_quant_type", "NONE") != "NONE" || c.flag("qk_output"))
    unsupported("the reference has it with a cache of floats, and without its scores");
  const int64_t window = c.integer("local_window_size", -1);
  const bool is_windowed = c.flag("sliding_window_cache");
  if (is_windowed && window < 1) invalid_model("sliding_window_cache needs a local_window_size");
  if (is_windowed && c.has_input(kBias)) unsupported("the reference has no bias for a cache of a window's size");
  AttentionInputs a = heads_of(k);
  const Cache cache(k, a.query.shape(), is_windowed ? window : 0);
  const auto shared_epsilon = static_cast<float>(c.number("qk_norm_epsilon", 1e-6F));
  const bool rotates = c.flag("do_rotary");
  const bool is_interleaved = c.flag("rotary_interleaved");
  for (const auto& [x, norm] : {std::pair{&a.query, kQueryNorm}, std::pair{&a.key, kKeyNorm}}) {
    const double epsilon = c.number(norm == kQueryNorm ? "q_norm_epsilon" : "k_norm_epsilon", shared_epsilon);
    if (c.has_input(norm)) *x = k("RMSNormalization", {*x, k.input(norm)}, {with_number("epsilon", epsilon)});
    if (!rotates) continue;
    *x = rotate(k, *x, c.has_input(kPositions) ? k.input(kPositions) : cache.positions(), k.input(kCosines),
                k.input(kSines), is_interleaved);
  }
  for (const auto& [x, past, output] : {std::tuple{&a.key, kPastKey, 1}, std::tuple{&a.value, kPastValue, 2}}) {
    const Item fresh = std::exchange(*x, cache.attended(k.input(past), *x));
    k.set_output(
        k.with_open_rows(cache.present(k.input(past), fresh, *x), std::bind_front(&Cache::is_unused, &cache), true),
        output);
  }
  a.scale = c.number("scale", 0);
  a.softcap = c.number("softcap", 0);
  a.visible = cache.visible(c.flag("causal", true), window);
  if (Item bias = k.input(kBias)) {
    c.require_rank(kBias, 1);
    const Dim missing = cache.seen() - bias.shape().back();
    if (missing.is_number()) a.biases = {k("Pad", {bias, list({0, missing.value()}), {}, list({-1})})};
  }
  const bool is_smooth = c.integer("smooth_softmax", 0) == 1;
  a.sink = is_smooth && !c.has_input(kSink) ? Composer::number(a.query, 0) : k.input(kSink);
  k.set_output(k.with_open_rows(attend(k, a), std::bind_front(&Cache::is_padding, &cache)));
}

const Register kDecoderOps{Kind::kCompute,
                           {
                               composite("com.microsoft.RotaryEmbedding", 1, compose_rotary),
                               composite("com.microsoft.MRotaryEmbedding", 1, compose_multimodal_rotary),
                               composite("com.microsoft.GroupQueryAttention", 1, compose_grouped),
                           }};

}  // namespace
}  // namespace assay::ops
