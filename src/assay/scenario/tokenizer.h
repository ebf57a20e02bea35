#pragma once

#include "assay/engines/worker_process.h"

namespace assay::scenario {

using Tokens = std::vector<int64_t>;

// Hugging Face's library, in a worker that starts when it is first needed.
class Tokenizer {
 public:
  // Without a `given` file, it takes the one beside the model.
  Tokenizer(const Model& model, const Path& given);

  // With the special tokens that the model expects, and cut off at `longest` unless that is 0.
  std::vector<Tokens> encode(std::span<const std::string> texts, int64_t longest = 0);
  // Empty if there is no tokeniser.
  std::string decode(const Tokens& tokens);

 private:
  wire::Message ask(const wire::Message& request);

  Path model_, file_;
  std::unique_ptr<engines::WorkerProcess> worker_;
};

}  // namespace assay::scenario
