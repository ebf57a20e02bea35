#pragma once

#include "assay/quantize/settings.h"
#include "assay/quantize/table.h"
#include "assay/quantize/writer.h"

namespace assay::quantize {

// Measures the statistics that the stored calibration table lacks, and saves the table again. It reads the mode and the
// engine from the report, and adds its results there.
class Calibrator {
 public:
  Calibrator(const Options& options, const Model& source, const Examples& examples, Report& report);

  // Equalising replaces the model and its layers.
  void calibrate(Model& model, std::vector<Layer>& layers);
  void write_cache(const Settings& settings);

  // Until calibrate() is called, this is the table as it was read from its file.
  [[nodiscard]] const Table& table() const { return table_; }

  [[nodiscard]] const Histograms& histograms() const { return table_.tensors; }
  // Gives the scheme the range of each tensor, and the input means for bias correction.
  void fill(Scheme& scheme, Method method, std::span<const Layer> layers) const;

  // Gives the work the engine that calibrates, and notes how long it takes.
  void observe(const std::function<void(engines::Engine&)>& work);

 private:
  void warn_of_ranges();

  const Options& options_;
  const Model& source_;
  const Examples& examples_;
  Report& report_;
  Table table_;
  Gains gains_;
};

}  // namespace assay::quantize
