#pragma once

#include "assay/scenario/scenario.h"

// What a decoder begins with: the user's text, or an encoder's outputs, or only the token that starts a text.
namespace assay::scenario {

struct PromptSource {
  std::string name;
  std::function<Prompt(const Run&)> load;
  bool has_text = false;     // If not, the decoder writes its own.
  bool has_encoder = false;  // which then says what it is to write
};

// At least one. A file's tokens are all of its text.
std::vector<PromptSource> find_prompts(const Decoder& decoder, const inputs::Options& options,
                                       std::vector<Finding>& notes);

}  // namespace assay::scenario
