#pragma once

#include "assay/scenario/scenario.h"

namespace assay::scenario {

// Throws if the model cannot begin a text.
std::shared_ptr<Scenario> text_scenario(const Model& model, const std::vector<State>& states,
                                        const inputs::Options& options, std::vector<Finding>& notes);

// A prefill of the prompt, and then steps that each read the best token of the last run. It ends early at a result that
// is not finite.
Transcript play_text(const Decoder& decoder, const Prompt& prompt, int64_t steps, const Run& run);

// A prompt that ends just short of a window, with the steps that pass it. None if the window is 0, or if a
// prefill of that length would take long.
std::optional<Transcript> play_past_window(const Decoder& decoder, int64_t window, const Transcript& usual,
                                           const Run& run);

}  // namespace assay::scenario
