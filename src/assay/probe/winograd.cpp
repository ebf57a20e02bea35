// A direct convolution of an image that is zero but for a few pixels gives exact zeros away from them. Winograd's
// algorithm leaves traces of rounding all over the tiles that hold one. The filter's corners are zero, since the
// smallest tile leaves none beyond the filter.
#include <algorithm>

#include "assay/ops/compose.h"
#include "assay/probe/studies.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

constexpr int64_t kChannels = 32;

// The pixels lie further apart than any tile reaches, and each at another place in its tile.
constexpr std::array<int64_t, 3> kPlaces{7, 24, 41};
constexpr int64_t kImageSide = 48;

int64_t distance_from_pixel(int64_t index) {
  const auto along = [](int64_t at) {
    return std::abs(at - std::ranges::min(kPlaces, {}, [&](int64_t place) { return std::abs(at - place); }));
  };
  return std::max(along(index % kImageSide), along(index / kImageSide % kImageSide));
}

bool is_corner(int64_t tap) { return tap % 9 % 2 == 0 && tap % 9 != 4; }

}  // namespace

void add_winograd(DType dtype, Experiments& experiments) {
  Random random(3);
  const auto pixel = [&](int64_t i) { return distance_from_pixel(i) == 0 ? full_number(random) : 0; };
  experiments.push_back({Experiment::Topic::kWinograd,
                         dtype,
                         "Conv 3x3 of stride 1",
                         "Conv",
                         {{"Conv", {"x", "w"}, {ops::with("pads", Dims{1, 1, 1, 1})}}},
                         {{"x", filled(dtype, {1, kChannels, kImageSide, kImageSide}, pixel)}},
                         {{"w", filled(dtype, {kChannels, kChannels, 3, 3},
                                       [&](int64_t i) { return is_corner(i) ? 0 : full_number(random); })}}});
}

void read_winograd(const Experiments& experiments, Profile& profile) {
  for (const DType dtype : kProbedTypes) {
    for (const Experiment* each : results_on(experiments, Experiment::Topic::kWinograd, dtype)) {
      const Tensor direct = each->expected().values;
      int64_t reach = 0;
      for (int64_t i = 0; i < each->result.size(); ++i) {
        if (number_at(each->result, i) != 0 && number_at(direct, i) == 0)
          reach = std::max(reach, distance_from_pixel(i));
      }
      for (const auto& [tile, has_integer_points] : {std::pair(2, false), {4, false}, {6, false}, {6, true}}) {
        if (reach == 0 || reach > tile) continue;
        Profile design = profile;
        Arithmetic& own = design.families.try_emplace({Family::kConv, dtype}, profile.usual_arithmetic()).first->second;
        own.winograd = tile;
        own.has_integer_points = has_integer_points;
        if (!each->judged_by(design).is_right()) continue;
        profile = design;
        break;
      }
    }
  }
}

}  // namespace assay::probe
