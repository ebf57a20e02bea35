// Times the reference on one model. It prints the model's operations, and then for each line on standard input the
// seconds of one run: of the values alone for "values", and else with each node's error bars too, as `verify` has them.
#include <iostream>

#include "assay/base/memory.h"
#include "assay/base/progress.h"
#include "assay/inputs/samples.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"

namespace assay {
namespace {

// Each node starts from values without variance, as it does from an engine's taps.
void run_with_bars(const Model& model, const TensorMap& feeds) {
  const Profile profile;
  interp::Frame frame(*model.graph, feeds);
  for (const Node* node : model.graph->nodes()) {
    std::vector<Estimate> outputs = interp::evaluate(*node, frame, {model, {ops::RoundingMode::Kind::kBars, &profile}});
    for (Estimate& output : outputs) output = ops::RoundingMode().settle(std::move(output));
    frame.finish(*node, std::move(outputs));
  }
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the benchmark then fails, as it should
  using namespace assay;
  if (argc != 3) return 2;
  keep_freed_memory();
  const Model model = io::load_model(argv[1]);
  std::vector<Finding> notes;
  const TensorMap feeds = inputs::find_samples(model, {.path = argv[2]})[0].load(notes);
  std::cout << interp::Inference(model, interp::types_of(feeds)).cost().to_text() << '\n' << std::flush;
  for (std::string request; std::getline(std::cin, request);) {
    const Stopwatch stopwatch;
    if (request == "values") {
      interp::run_reference(model, feeds);
    } else {
      run_with_bars(model, feeds);
    }
    std::cout << stopwatch.seconds() << '\n' << std::flush;
  }
}
