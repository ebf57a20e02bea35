#pragma once

#include "assay/quantize/calibration.h"

// One scale serves all channels of a tensor, so the small ones lose their digits. They are multiplied up, and the
// weights that read them divided, which leaves the float model's result as it was. Between two convolutions the first
// takes the gains into its weights (Nagel et al., 2019); before products a Mul applies them (Xiao et al., 2022).
namespace assay::quantize {

// Chooses gains only for the layers whose expected rounding noise they reduce by enough.
Gains choose_gains(std::span<const Layer> layers, const ChannelsOf& channels);

Model equalized(const Model& model, std::span<const Layer> layers, const Gains& gains);

}  // namespace assay::quantize
