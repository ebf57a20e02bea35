#pragma once

#include "assay/cluster/ray.h"
#include "assay/metrics/budget.h"

// Runs the models on the data, and keeps only what the scores need.
namespace assay::evaluate {

struct Options {
  Path model;
  std::vector<std::string> copies;
  std::vector<std::string> engines;
  metrics::QualityOptions quality;
  uint64_t samples = 0;  // 0 for all
  uint64_t worst = 6;
  bool skips_timing = false, skips_damage = false, keeps_pictures = false;
  engines::TimeLimits limits;
  cluster::Options ray;
  // A task that calls the hidden command with these options. It is given the data's files and a plan.
  std::function<cluster::Job(const Options&)> job_for;
};

// A model that an engine has loaded.
struct Runner {
  Path path;
  Model model;
  std::string spec;
  std::unique_ptr<engines::Engine> engine;
  std::unique_ptr<engines::Session> session;
  std::vector<size_t> output_places;

  // Takes and gives tensors as the original does.
  [[nodiscard]] std::vector<Tensor> run(const Model& original, const TensorMap& feeds) const;
};

// Each model on each engine, the original first.
std::vector<Runner> start_runners(const Options& options, std::vector<Finding>& findings);

// The engine that shows a copy's rounding, if the user has named none. A CPU engine computes 16-bit floats in 32 bits.
std::string usual_spec_for(const Model& copy);

// The engine that tries a copy's layers one by one. It is the default one, unless that lacks their type.
std::unique_ptr<engines::Engine> engine_for_layers(const Model& copy, const engines::TimeLimits& limits);

// What one runner did. The tallies and the distances have one entry for each row of each example.
struct Measurement {
  std::vector<metrics::Tally> tallies;
  std::vector<double> distances;           // from the original's answers
  std::vector<metrics::Tally> own_scores;  // of the user's function
  std::vector<size_t> not_finite;          // the examples on which it alone gives NaN or infinity
  std::vector<double> output_errors;       // for each output, the sum of the examples' squared relative errors

  // The other's examples follow `offset` earlier ones.
  void append(Measurement other, size_t offset);
};

// One for each runner.
std::vector<Measurement> measure(std::span<const Runner> runners, const metrics::Task& task,
                                 const metrics::Examples& examples, const metrics::Scorer& scorer);

// The same in tasks on Ray. Each of those reads the outputs as was done here, from the same first examples.
std::vector<Measurement> measure_on_ray(const Options& options, const metrics::Task& task,
                                        const metrics::Examples& examples, size_t runners);

// What such a task prints.
io::Json measure_share(const Options& options, const Path& plan);

}  // namespace assay::evaluate
