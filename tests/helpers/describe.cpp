// Without arguments, lists the reference's operators. Given a model, prints the cost and the outputs' types that follow
// from its inputs' types alone.
#include <array>
#include <iostream>
#include <utility>

#include "assay/interp/inference.h"
#include "assay/io/model_file.h"
#include "assay/ops/op.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test then fails, as it should
  using namespace assay;
  if (argc < 2) {
    constexpr std::array kKinds{"compute", "elementwise", "move", "steps", "random"};
    for (const ops::Op* op : ops::all_ops()) {
      std::cout << op->name << ' ' << op->since << ' ' << kKinds.at(std::to_underlying(op->kind)) << '\n';
    }
    return 0;
  }
  Model model = io::load_model(argv[1]);
  for (Value* output : model.graph->outputs) {
    if (output->producer() != nullptr) output->type = {};
  }
  const interp::Inference inference(model, {});
  for (const auto& conflict : inference.conflicts()) std::cerr << conflict.error.what();
  std::cout << inference.cost().to_text() << '\n';
  for (const Value* output : model.graph->outputs) std::cout << inference.type_of(*output).to_text() << '\n';
}
