#pragma once

#include <map>

#include "assay/engines/engine.h"
#include "assay/engines/mapping.h"

namespace assay::engines {

// The engine `dump`: tensors that some other program saved, from one run of the model.
class Dump : public Engine {
 public:
  explicit Dump(Spec spec);

  // Gives the outputs that were saved, whatever the inputs.
  std::unique_ptr<Session> load(const Model& model) override;

  // Finds the model's tensors among the saved ones, and says which of those are left over. Throws if there are none.
  std::vector<Finding> match(const Model& model);

  // After match(). Empty for a tensor that was not saved.
  [[nodiscard]] Recorded read(const std::string& name, const Type& type) const;
  // The same before anything is made of it, with a raw file as bytes.
  [[nodiscard]] Tensor read_stored(const std::string& name, DType raw) const;
  // An error for each input that the dump holds, if that is further from the one given than any storage explains.
  [[nodiscard]] std::vector<Finding> other_inputs_than(const TensorMap& feeds) const;
  [[nodiscard]] bool is_raw(const std::string& name) const;

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Mapping& mapping() const { return mapping_; }

 private:
  struct Entry {
    Path file;      // in a folder
    Tensor tensor;  // in an archive
  };

  void list_entries();
  [[nodiscard]] std::string entry_for(const std::string& file, const std::string& name);

  Path path_;
  Mapping mapping_;
  std::map<std::string, Entry> entries_;        // by the name in the archive, or the file's without its ending
  std::map<std::string, std::string> matches_;  // the entry of each of the model's tensors
};

}  // namespace assay::engines
