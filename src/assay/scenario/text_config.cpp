#include "assay/scenario/text_config.h"

#include <nlohmann/json.hpp>

#include "assay/inputs/companions.h"
#include "assay/io/json.h"

namespace assay::scenario {

TextConfig TextConfig::of(const Model& model) {
  std::map<std::string, std::vector<int64_t>> numbers;
  bool is_causal = false;
  const auto note = [&](const io::Json& object) {
    for (const auto& [key, value] : object.items()) {
      if (!numbers[key].empty() || value.is_object()) continue;
      for (const io::Json& each : value) {
        if (each.is_number_unsigned() && each <= INT32_MAX) numbers[key].push_back(each.get<int64_t>());
      }
    }
  };
  for (const char* name : inputs::kTextConfigs) {
    const Path file = inputs::file_beside(model.origin, name);
    if (file.empty()) continue;
    const auto read = [&](const io::Json& config) {
      note(config);
      const std::string kinds = io::dump_json(config.value("architectures", io::Json()));
      is_causal |= kinds.contains("ForCausalLM") || kinds.contains("LMHeadModel");
      for (const char* inner : {"model", "text_config"}) {
        if (config.contains(inner)) note(config[inner]);
      }
    };
    io::read_json_file(file, "configuration of a model", "mend it, or move it away", read, inputs::kLargestConfig);
  }
  const auto first_of = [&](std::initializer_list<const char*> keys) -> std::optional<int64_t> {
    for (const char* key : keys) {
      if (!numbers[key].empty()) return numbers[key][0];
    }
    return std::nullopt;
  };
  return {first_of({"decoder_start_token_id", "bos_token_id", "eos_token_id"}), numbers["eos_token_id"],
          first_of({"max_target_positions", "max_position_embeddings", "context_length", "n_positions"}), is_causal};
}

}  // namespace assay::scenario
