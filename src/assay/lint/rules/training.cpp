#include "assay/io/properties.h"
#include "assay/lint/rule.h"
#include "assay/tensor/elements.h"

namespace assay::lint {
namespace {

const std::string kEvalHelp = "call model.eval() before the export";

void check_dropout(Check& c, const Node& node) {
  const Tensor mode = c.constant(node, 2);
  const Tensor ratio = c.constant(node, 1);
  if (mode.size() == 1 && number_at(mode, 0) != 0 && !(ratio.size() == 1 && number_at(ratio, 0) == 0)) {
    c.report(node, Severity::kError, "it is in training mode, and zeroes values at random",
             kEvalHelp + ", and give F.dropout training=self.training");
  } else if (c.dtype(node, 2) != DType::kUndefined && !mode) {
    c.report(node, Severity::kWarning, "whether it is in training mode is decided at run time", kEvalHelp);
  } else {
    c.report(node, Severity::kNote, "it does nothing outside training", "`assay optimize` removes it");
  }
}

void check_training(Check& c) {
  if (io::has_training_info(c.file)) {
    c.report({.severity = Severity::kWarning,
              .message = "the file holds a training step beside the model",
              .help = "clear its training_info before you ship it"});
  }
  for (const Node* node : c.nodes) {
    if (node->is("Dropout")) check_dropout(c, *node);
    // Before opset 14, the further outputs select that mode.
    if (node->is("BatchNormalization") && (node->integer_or("training_mode", 0) != 0 || node->outputs().size() > 1)) {
      c.report(*node, Severity::kError, "it is in training mode, so each result depends on the rest of the batch",
               kEvalHelp + ", and keep track_running_stats on");
    }
    if (node->is("SoftmaxCrossEntropyLoss") || node->is("NegativeLogLikelihoodLoss") ||
        node->domain.ends_with(".training")) {
      c.report(*node, Severity::kWarning, "it computes a loss or a step of training",
               "export the model without its labels, since few engines have this operator");
    }
  }
}

const Register kTrainingRules{
    {.rule = Rule::kTrainingLeftover, .check = check_training},
};

}  // namespace
}  // namespace assay::lint
