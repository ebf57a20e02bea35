#pragma once

#include "assay/scenario/scenario.h"

// Ways in which an application may have a decoder read text, beyond one prompt with steps of one token.
namespace assay::scenario {

struct Script {
  std::string name;                        // empty for a single text with steps of one token
  TensorMap others;                        // as for a Generation
  std::vector<Tokens> prompts;             // one for each row
  std::vector<std::vector<Tokens>> steps;  // what each row reads in each step

  // Each row's prompt with its first steps, as one prefill would read them.
  [[nodiscard]] std::vector<Tokens> texts_after(size_t count) const;
  [[nodiscard]] int64_t rows(const Decoder& decoder) const {
    return std::max(std::ssize(prompts), decoder.least_batch());
  }
};

Script script_of(const Transcript& transcript);

// Different texts side by side, of which the last is padded if the model takes a mask. None if its batch is 1.
std::optional<Script> batch_script(const Decoder& decoder, const Transcript& transcript);

// One step of several tokens, as in a chat's next turn or a prefill in chunks. None if the model is not made for that.
std::optional<Script> chunk_script(const Decoder& decoder, const Transcript& transcript);

Tokens repeated_to(const Tokens& tokens, int64_t length);

}  // namespace assay::scenario
