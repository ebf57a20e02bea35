#pragma once

#include <functional>
#include <vector>

#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

// Sampling of planes at fractional coordinates. Engines compute coordinates in float32, so a result may be that of a
// place a little to the side.
namespace assay::ops {

struct Tap {
  int64_t at;  // within a plane
  double weight;
};

using Stencil = std::vector<Tap>;

// The stencil over two axes, from those along each. The second axis has `inner_size` positions.
Stencil outer_product(const Stencil& outer, const Stencil& inner, int64_t inner_size);

// Keys' cubic convolution, with the coefficient a.
double cubic_weight(double distance, double a);

// How far an engine's coordinate may lie from the true one, where it comes from terms of the given size.
double coordinate_slack(double magnitude, double variance, const Rounding& rounding);

// The result has the shape [groups, channels, places]. Each place of a group has one stencil for all its channels.
struct Sampling {
  int64_t groups = 0, channels = 0, places = 0;
  int64_t plane_size = 0;
  int64_t axes = 0;

  // The plane of a group's first channel.
  std::function<int64_t(int64_t group)> first_plane;

  // With each coordinate moved by lean[axis] times its slack.
  std::function<Stencil(int64_t group, int64_t place, const std::vector<double>& lean)> stencil;

  double weight_error = 0;     // the standard deviation of a weight, in units of roundoff
  bool takes_largest = false;  // of the weighted values, in place of their sum
};

Estimate sample(const Estimate& planes, const Sampling& sampling, const Rounding& rounding);

}  // namespace assay::ops
