#pragma once

#include <map>

#include "assay/engines/engine.h"
#include "assay/engines/mapping.h"
#include "assay/engines/value_matching.h"
#include "assay/interp/inference.h"

namespace assay::engines {

// The engine `dump`: tensors that some other program saved, from one run of the model.
class Dump : public Engine {
 public:
  explicit Dump(Spec spec);

  void declare_precision() { has_declared_precision_ = true; }

  // Gives the outputs that were saved, whatever the inputs.
  std::unique_ptr<Session> load(const Model& model) override;

  // Finds the model's tensors among the saved ones by the mapping and by their names.
  void match_names(const Model& model);

  // Goes on to find the others, and the form of each, by their values. Throws if none is found. Unless the user has
  // declared a precision, that of the tensors is then taken for the device's.
  void match(const Model& model, const TensorMap& feeds);

  // After match(): what is left over, and what was matched by its values. The second has no help yet.
  [[nodiscard]] const std::optional<Finding>& unused() const { return unused_; }
  [[nodiscard]] const std::optional<Finding>& matched() const { return matched_; }

  // After either. Empty for a tensor that was not saved.
  [[nodiscard]] Recorded read(const std::string& name, const Type& type) const;
  // The same before anything is made of it, with a raw file as bytes.
  [[nodiscard]] Tensor read_stored(const std::string& name, DType raw) const;
  // Whether it is saved as integers, or as floats that look like those.
  [[nodiscard]] bool may_be_quantized(const std::string& name) const;
  // An error for each input that the dump holds, if that is further from the one given than any storage explains.
  [[nodiscard]] std::vector<Finding> other_inputs_than(const TensorMap& feeds) const;
  [[nodiscard]] bool is_raw(const std::string& name) const;

  [[nodiscard]] const Path& path() const { return path_; }
  // The user's, with all that was found.
  [[nodiscard]] const Mapping& mapping() const { return mapping_; }
  [[nodiscard]] bool has_fitted_scales() const;
  [[nodiscard]] bool has_declared_precision() const { return has_declared_precision_; }

 private:
  struct Entry {
    Path file;      // in a folder
    Tensor tensor;  // in an archive
  };

  void list_entries();
  [[nodiscard]] Tensor stored_in(const std::string& entry, DType raw) const;
  [[nodiscard]] std::vector<Candidate> candidates_for(const Model& model, const interp::Inference& inference) const;
  void adopt(const Model& model, const std::vector<Candidate>& candidates, const Matches& matches);
  void take_precision_of_tensors(const Model& model, const interp::Inference& inference);
  [[nodiscard]] std::string entry_for(const std::string& file, const std::string& name);

  Path path_;
  Mapping mapping_;
  std::map<std::string, Entry> entries_;        // by the name in the archive, or the file's without its ending
  std::map<std::string, std::string> matches_;  // the entry of each of the model's tensors
  std::vector<std::string> unnamed_;            // the entries that match_names() left over
  std::optional<Finding> unused_, matched_;

  bool has_declared_precision_ = false;
};

// Of lines that are each on one tensor, those that a finding has room for.
std::vector<std::string> first_lines_of(std::vector<std::string> lines);

}  // namespace assay::engines
