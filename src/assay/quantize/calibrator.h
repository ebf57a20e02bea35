#pragma once

#include "assay/quantize/settings.h"
#include "assay/quantize/table.h"
#include "assay/quantize/writer.h"

namespace assay::quantize {

// Observes what the stored table lacks, and saves it again. The report gives the mode and the engine, and gets what
// was found.
class Calibrator {
 public:
  Calibrator(const Options& options, const Model& source, const Examples& examples, Report& report);

  // Equalising replaces the model and its layers.
  void calibrate(Model& model, std::vector<Layer>& layers);
  void write_cache(const Settings& settings);

  // As it was opened, until calibrate().
  [[nodiscard]] const Table& table() const { return table_; }

  [[nodiscard]] const Histograms& histograms() const { return table_.tensors; }
  // With the ranges of tensors, and the means that correct biases.
  void fill(Scheme& scheme, Method method, std::span<const Layer> layers) const;

 private:
  void observe(const std::function<void(engines::Engine&)>& work);
  void warn_of_ranges();

  const Options& options_;
  const Model& source_;
  const Examples& examples_;
  Report& report_;
  Table table_;
  Gains gains_;
};

}  // namespace assay::quantize
