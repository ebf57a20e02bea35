#pragma once

#include "assay/inputs/image.h"

// Finds where a picture lies in a tensor, and what became of its levels.
namespace assay::compare {

struct PictureFit {
  inputs::ImageFrame frame;
  std::string resize;  // as --resize spells it; empty for a crop of what just covers the input
  bool is_bgr = false;
  bool is_order_known = true;        // It is not if the picture has too little colour.
  std::vector<double> gain, offset;  // A value is gain · level + offset, in each of the tensor's channels.
  std::vector<double> margin;        // the mean of each channel outside the picture, if there is a margin
  double misfit = 1;                 // the share of the tensor's variance that is left unexplained
};

// The best fit of uint8[height,width,3] pixels to a float64[height,width,channels] tensor. The two are compared by the
// means of cells of several pixels, so the filter that resampled the picture does not matter.
PictureFit fit_picture(const Tensor& pixels, const Tensor& tensor);

}  // namespace assay::compare
