// Every rule that a finding can have, a row each. The docs and `--explain` are made from this table.
//
// The texts are Markdown, with links as from docs/reference/. Each summary must stand alone. Run `make docs`
// afterwards.
//
// ASSAY_RULE(identifier, name, family, effect on coverage, severity, summary, explanation)

ASSAY_RULE(kWrongNode, "wrong-node", kVerify, kNone, "error",
           "On the engine's own inputs to it, the node's result is outside its error bars, or has the wrong type, "
           "shape or distribution. Several nodes are named only where the engine gave no tensor between them.",
           "")
ASSAY_RULE(kWrongRewrite, "wrong-rewrite", kVerify, kNone, "error",
           "Each of the nodes is right, and together they are wrong. No node can be left out without losing the fault.",
           "")
ASSAY_RULE(kWrongOutput, "wrong-output", kVerify, kNone, "error",
           "An output of the untouched model is wrong, and no part of the model shows it. It names no node.", "")
ASSAY_RULE(
    kLatentRewrite, "latent-rewrite", kVerify, kNone, "note",
    "The nodes are wrong when they are cut out or tapped, but the engine does not rewrite them so in this model.", "")
ASSAY_RULE(
    kLostPrecision, "lost-precision", kVerify, kNone, "warning, or error over 1%",
    "Rounding explains the result, but it adds up to more than 0.01% of the result's size: a long sum of equal "
    "terms, a one-pass variance, or a Fourier transform's rounded angles. Or a 16-bit accumulator drops small terms.",
    "")
ASSAY_RULE(kLostToRounding, "lost-to-rounding", kVerify, kNone, "warning",
           "Each node is within the rounding that the model's types and attributes allow, but that rounding moves an "
           "output by over 5% of its size, or one node's result by that much. The finding names the node where most of "
           "it arises.",
           "")
ASSAY_RULE(kOverflow, "overflow", kVerify, kNone, "warning",
           "The true result, a running sum or a constant does not fit the type that the engine keeps it in. The model "
           "or its inputs are at fault.",
           "")
ASSAY_RULE(kFirstNan, "first-nan", kVerify, kNone, "warning if it reaches an output, else note",
           "Where a NaN begins, and whether the model, its precision or the engine is the cause. If that node is wrong "
           "or overflows, its own finding says so instead.",
           "")
ASSAY_RULE(
    kFirstInfinity, "first-infinity", kVerify, kNone, "note, or warning if float64 has none",
    "Where an infinity that reaches an output begins, and whether the model, its precision or the engine is the cause.",
    "")
ASSAY_RULE(kFirstZeros, "first-zeros", kVerify, kNone, "note, or warning if float64 has none",
           "Where the zeros of an output that is all zeros begin, and whether the model, its precision or the engine "
           "is the cause.",
           "")
ASSAY_RULE(kUnstableOutput, "unstable-output", kVerify, kNone, "note",
           "Rounding alone changes much of the output, as in a deep quantised model. The nodes and their fusions were "
           "judged in its place.",
           "")
ASSAY_RULE(kEngineCrash, "engine-crash", kVerify, kNone, "error",
           "The engine's process died. The finding has the signal, the last lines that it printed, and the fewest "
           "nodes that make it die.",
           "")
ASSAY_RULE(kEngineHang, "engine-hang", kVerify, kNone, "error",
           "The engine gave no answer within `--load-timeout` or `--run-timeout`. The finding has the fewest nodes "
           "that make it hang.",
           "")
ASSAY_RULE(kEngineFailure, "engine-failure", kVerify, kNone, "error",
           "The engine fails to load or run valid nodes, although it runs them under another setting, or one by one.",
           "")
ASSAY_RULE(kDependsOnHistory, "depends-on-history", kVerify, kNone, "error",
           "After other runs a session gives another result than a fresh one does on the same inputs.", "")
ASSAY_RULE(kRace, "race", kVerify, kNone, "error",
           "Equal runs give results that differ by more than rounding explains.", "")
ASSAY_RULE(
    kStepsDiffer, "steps-differ", kVerify, kNone, "error",
    "The model itself gives other results in [steps over its cache](../guides/language.md#steps-against-a-prefill) "
    "than in one prefill. The finding names the first node that differs.",
    "")
ASSAY_RULE(kStepsNotCompared, "steps-not-compared", kVerify, kLeavesGap, "warning",
           "A decoder's steps could not be compared with a prefill, so a fault in its cache would go unseen.", "")
ASSAY_RULE(kScenario, "scenario", kVerify, kNone, "note, or warning if no steps could be run",
           "What a [scenario](../guides/language.md) lacks, or what assay put in place of it.", "")
ASSAY_RULE(kProviderFallback, "provider-fallback", kVerify, kNone, "error if for all nodes, else warning",
           "The provider that you asked for left nodes to the CPU.", "")
ASSAY_RULE(kNeedsStaticShapes, "needs-static-shapes", kVerify, kNone, "warning; error in `lint` and `repair`",
           "The provider takes only static shapes, so the file as it is would run on the CPU. `verify` judges the "
           "model with the sizes of each sample.",
           "")
ASSAY_RULE(kFileLayout, "file-layout", kVerify, kNone, "note",
           "The layout of a converted file's input or output, where its shape does not show it.", "")
ASSAY_RULE(kEmulatedDevice, "emulated-device", kVerify, kNone, "note",
           "The device is software on this machine. Races are not looked for, and the real device may have other "
           "faults.",
           "")
ASSAY_RULE(
    kSilentPrecision, "silent-precision", kVerify, kNone, "warning",
    "The engine takes another precision than float32 unasked, or another than was asked for. It is judged in that one.",
    "")
ASSAY_RULE(
    kMeasuredArithmetic, "measured-arithmetic", kVerify, kNone, "warning",
    "The engine was [measured](../guides/probe.md) to compute more coarsely than the model's types say, by a known "
    "design such as a 16-bit accumulator. It is judged by that design.",
    "")
ASSAY_RULE(
    kUnknownArithmetic, "unknown-arithmetic", kVerify, kNone, "error",
    "In `probe`, a kernel's result is wrong, and no known design explains it. The profile does not allow for it.", "")
ASSAY_RULE(kNothingRan, "nothing-ran", kVerify, kLeavesGap, "warning",
           "The engine's device computed nothing, as when TensorRT builds a model on a machine with no GPU.", "")
ASSAY_RULE(kTrustedNode, "trusted-node", kVerify, kNone, "note",
           "These nodes were [trusted](engines.md#custom-operators), and not judged.", "")
ASSAY_RULE(
    kLeftToReference, "left-to-reference", kVerify, kNone, "note",
    "The engine has only [kernels](../guides/chips.md#plugins), and the reference computed these nodes in its place.",
    "")
ASSAY_RULE(
    kOpenResult, "open-result", kVerify, kNone, "note",
    "In the test library, a result differs where [ONNX does not say what is right](../guides/conform.md#what-is-open).",
    "")
ASSAY_RULE(kInputDiffers, "input-differs", kVerify, kNone, "error", "A dump holds another input than the one given.",
           "")
ASSAY_RULE(kDumpUnused, "dump-unused", kVerify, kNone, "note, or warning if one is like a tensor of the model",
           "A dump has tensors that match none of the model's.", "")
ASSAY_RULE(kDumpMatched, "dump-matched", kVerify, kNone, "note",
           "Some of a dump's tensors, or their forms, were [found by their values](devices.md#matching-by-values).", "")
ASSAY_RULE(kQuantizedDump, "quantized-dump", kVerify, kNone, "warning",
           "A dump of a float model is [in 8 bits](devices.md#a-dump-in-8-bits), so only a fault beyond that noise can "
           "be seen.",
           "")
ASSAY_RULE(kNotInferred, "not-inferred", kVerify, kNone, "error",
           "In the viewer: the graph has a cycle, or reads a tensor that nothing makes, so only the file's own shapes "
           "are shown.",
           "")
ASSAY_RULE(kInputAdapted, "input-adapted", kVerify, kNone, "note",
           "An input was converted to the model's type, given a batch axis, or read from a raw file.", "")
ASSAY_RULE(kPassedOver, "passed-over", kVerify, kNone, "warning",
           "A folder holds files that are no samples, or the command takes only the first sample. In `quantize`, also "
           "rows that fill no batch. In `compare` the verdict is then `incomplete`.",
           "")
ASSAY_RULE(kAcceptedButGone, "accepted-but-gone", kVerify, kNone, "note",
           "The file of accepted findings has entries that nothing matched.", "")
ASSAY_RULE(kNodeNotJudged, "node-not-judged", kVerify, kLeavesGap, "warning",
           "The reference [lacks the operator](operators.md), the engine gave no tensor that shows the node's work, or "
           "no values were found that put the node to work. `diff` has this rule too.",
           "")
ASSAY_RULE(kOutputNotJudged, "output-not-judged", kVerify, kLeavesGap, "warning",
           "The reference cannot reach the output, or rounding alone can change it entirely. `diff` has this rule too.",
           "")
ASSAY_RULE(kDumpLayout, "dump-layout", kVerify, kLeavesGap, "warning",
           "A dump's tensors seem to be in another form than its mapping says.", "")
ASSAY_RULE(kUnknownOperator, "unknown-operator", kVerify, kLeavesGap, "warning",
           "Neither ONNX, the model nor the engine defines the operator.", "")
ASSAY_RULE(kModelRefused, "model-refused", kVerify, kLeavesGap, "warning",
           "The engine will not load or run the model, and the reference finds nothing invalid in it. The finding "
           "names the nodes whose operator, type or form the engine lacks.",
           "")
ASSAY_RULE(kEngineMissing, "engine-missing", kVerify, kLeavesGap, "warning",
           "The engine's library, Python package, device or host cannot be reached.", "")
ASSAY_RULE(kProviderMissing, "provider-missing", kVerify, kLeavesGap, "warning",
           "The library lacks the provider, or cannot start it.", "")
ASSAY_RULE(kModelNotJudged, "model-not-judged", kVerify, kLeavesGap, "error",
           "One of several models could not be read, which makes the exit status 2, or its task on Ray failed.", "")

ASSAY_RULE(kModelsPart, "models-part", kDiff, kNone, "error",
           "The models agree on all that these nodes of A read, and not on what they give.", "")
ASSAY_RULE(kDifferentOutput, "different-output", kDiff, kNone, "error",
           "The outputs differ, and no one place stands out.", "")
ASSAY_RULE(kDifferentInterface, "different-interface", kDiff, kNone, "error",
           "B does not take A's inputs, or lacks one of its outputs.", "")
ASSAY_RULE(kNarrowerModel, "narrower-model", kDiff, kNone, "warning",
           "The outputs agree only as far as B's 16-bit types allow.", "")
ASSAY_RULE(kDifferentValues, "different-values", kDiff, kNone, "error", "Two tensors have outliers.", "")
ASSAY_RULE(kDifferentDistribution, "different-distribution", kDiff, kNone, "error",
           "Two tensors fail the statistical mode.", "")
ASSAY_RULE(kDifferentType, "different-type", kDiff, kNone, "error", "Two tensors have different element types.", "")
ASSAY_RULE(kDifferentShape, "different-shape", kDiff, kNone, "error", "Two tensors have different shapes.", "")
ASSAY_RULE(kMissingTensor, "missing-tensor", kDiff, kLeavesGap, "warning", "Only one of the two files has the tensor.",
           "")
ASSAY_RULE(kPairedInOrder, "paired-in-order", kDiff, kNone, "note",
           "The files have no name in common, so their tensors were paired in order.", "")
ASSAY_RULE(kDifferentPreprocessing, "different-preprocessing", kDiff, kNone, "error",
           "The tensor was made from the picture in another way than the flags or the model ask for, or in no way that "
           "assay knows.",
           "")
ASSAY_RULE(kPreprocessingNotJudged, "preprocessing-not-judged", kDiff, kLeavesGap, "warning",
           "The picture has too little colour to tell the order of the channels, or has the input's own proportions.",
           "")

ASSAY_RULE(kRewriteDropped, "rewrite-dropped", kRewrite, kNone, "warning",
           "A rewrite failed its check, and was left out.", "")
ASSAY_RULE(kNotConvertible, "not-convertible", kRewrite, kNone, "warning",
           "These nodes cannot be written in the opset, or no node in the type. Nothing is written.", "")
ASSAY_RULE(kInvalidResult, "invalid-result", kRewrite, kNone, "error",
           "ONNX's checker rejects the new model, and passes the old one. Nothing is written.", "")
ASSAY_RULE(kSamplesUnused, "samples-unused", kRewrite, kNone, "note",
           "16 bits were chosen, or `quantize` measured, without some of the samples. It says how many.", "")
ASSAY_RULE(kTooLargeForOneFile, "too-large-for-one-file", kRewrite, kNone, "warning",
           "The weights went to a file of their own after all.", "")
ASSAY_RULE(kNotRepaired, "not-repaired", kRewrite, kNone, "error, or warning if the inputs show no fault there",
           "`repair` found no equivalent graph that the engine computes rightly. The finding names what was tried, and "
           "the setting that avoids the fault if there is one.",
           "")

ASSAY_RULE(kOutputsDrift, "outputs-drift", kBench, kNone, "error",
           "After it was timed, the engine gave other outputs for the same inputs.", "")
ASSAY_RULE(kRegression, "regression", kBench, kNone, "error", "The row is surely worse than in the baseline.", "")
ASSAY_RULE(kNoBaseline, "no-baseline", kBench, kNone, "warning", "The baseline has no such row.", "")
ASSAY_RULE(kOtherMachine, "other-machine", kBench, kNone, "warning",
           "The baseline is from another CPU, or another number of cores.", "")
ASSAY_RULE(kSpoiledTiming, "spoiled-timing", kBench, kNone, "warning",
           "A governor, little cores, a container's quota, other work, too many threads or an environment variable "
           "bends the figures.",
           "")
ASSAY_RULE(kOverloaded, "overloaded", kBench, kNone, "warning",
           "Requests arrive faster than the engine answers them. The row is not ranked.", "")
ASSAY_RULE(kStillWarming, "still-warming", kBench, kNone, "warning",
           "The engine still got faster after 5 s of warm-up.", "")
ASSAY_RULE(kNoProfile, "no-profile", kBench, kNone, "warning",
           "assay reads no profiler of this engine, or that failed.", "")
ASSAY_RULE(kUnsteady, "unsteady", kBench, kNone, "note", "The p50 of the rounds varies by over 30%.", "")
ASSAY_RULE(kFewRuns, "few-runs", kBench, kNone, "note", "Under 100 runs were timed, so p99 is the slowest one.", "")
ASSAY_RULE(kOneStream, "one-stream", kBench, kNone, "note",
           "The engine was given one request at a time, though more were asked for.", "")

ASSAY_RULE(kOverBudget, "over-budget", kQuantize, kNone, "error",
           "A copy loses more than its budget, no choice of nodes keeps within it, or the one that was found misses it "
           "on the held-out samples.",
           "")
ASSAY_RULE(kUncertainDrop, "uncertain-drop", kQuantize, kNone, "warning",
           "The drop is within the budget, and its 95% interval is not.", "")
ASSAY_RULE(
    kNotHeldOut, "not-held-out", kQuantize, kNone, "warning",
    "There were no samples but those that calibrated or steered the search, so the drop may be larger than reported.",
    "")
ASSAY_RULE(kOutputUnmeasured, "output-unmeasured", kQuantize, kNone, "warning",
           "The figures do not cover an output, since the float model gives no finite number in it, or since the task "
           "does not read it.",
           "")
ASSAY_RULE(kFewSamples, "few-samples", kQuantize, kNone, "warning", "The ranges rest on under 100 samples.", "")
ASSAY_RULE(kUnsettledRanges, "unsettled-ranges", kQuantize, kNone, "warning",
           "The second half of the samples moved a tenth of the ranges by over 10%.", "")
ASSAY_RULE(kNoData, "no-data", kQuantize, kNone, "warning", "The drop was measured on generated inputs.", "")
ASSAY_RULE(kLabelsUnused, "labels-unused", kQuantize, kNone, "warning",
           "The labels do not fit the model's output, so another metric is used.", "")
ASSAY_RULE(kNotFused, "not-fused", kQuantize, kNone, "warning", "The engine computes these quantised nodes in float.",
           "")
ASSAY_RULE(kNotFaster, "not-faster", kQuantize, kNone, "warning", "The result is no faster on this machine.", "")
ASSAY_RULE(kNoGain, "no-gain", kQuantize, kLeavesGap, "warning",
           "The result is hardly smaller, and was not seen to be faster.", "")
ASSAY_RULE(kNotFinite, "not-finite", kQuantize, kNone, "error",
           "A copy gives NaN or infinity on a sample for which the model gives neither.", "")
ASSAY_RULE(kDamageUnexplained, "damage-unexplained", kQuantize, kNone, "warning",
           "The layers of a copy could not be tried one by one, or together they lose far less than the copy does.", "")

ASSAY_RULE(kWorkerLost, "worker-lost", kServe, kNone, "warning",
           "A worker died or hung, its model's files changed, or it could not be started again.", "")
ASSAY_RULE(kOutputNotServed, "output-not-served", kServe, kNone, "warning", "The protocol has no form for this output.",
           "")
ASSAY_RULE(kShadowNotJudged, "shadow-not-judged", kServe, kNone, "warning", "A shadow check could not be run.", "")
ASSAY_RULE(kEngineNotTried, "engine-not-tried", kServe, kNone, "warning",
           "The engine does not run on this machine, so it was neither verified nor measured.", "")
ASSAY_RULE(kSettingNotCarried, "setting-not-carried", kServe, kNone, "warning",
           "Triton's backend has no such setting, or TensorRT's plan gets one size for a dynamic axis.", "")
ASSAY_RULE(kImageIncomplete, "image-incomplete", kServe, kNone, "warning",
           "The image lacks the drivers or libraries of this engine or device.", "")
ASSAY_RULE(kSmokeOutputsUnchecked, "smoke-outputs-unchecked", kServe, kNone, "warning",
           "The reference cannot run the model, so the stored outputs are the engine's own.", "")

ASSAY_RULE(kExportDiffers, "export-differs", kExport, kNone, "error",
           "On the example, the file's outputs are further from PyTorch's than rounding explains. It names the first "
           "module that differs.",
           "")
ASSAY_RULE(kFrozenAxis, "frozen-axis", kExport, kNone, "error",
           "An axis that was to be dynamic is fixed, or the file is wrong at another size.", "")
ASSAY_RULE(kBakedBranch, "baked-branch", kExport, kNone, "error, or warning if no input showed it",
           "The code takes another path for other sizes or values, and the file has only the example's.", "")
ASSAY_RULE(kWrongOpset, "wrong-opset", kExport, kNone, "error",
           "The file has another opset than was asked for, and `convert` cannot change that.", "")
ASSAY_RULE(kExportFailed, "export-failed", kExport, kNone, "error", "PyTorch wrote no file.", "")
ASSAY_RULE(kTrainingMode, "training-mode", kExport, kNone, "warning",
           "The module is in training mode, and computes something else there.", "")
ASSAY_RULE(kAxisNotJudged, "axis-not-judged", kExport, kNone, "warning",
           "The module takes none of the other sizes that were tried.", "")

ASSAY_RULE(kNotAModel, "not-a-model", kLint, kNone, "error", "The file is no ONNX model, or not a whole one",
           "A clone without Git LFS leaves a pointer of a few lines, a download may save the web page about the file, "
           "and a copy may be cut off. A checkpoint or another framework's model is named as such.")
ASSAY_RULE(kMissingData, "missing-data", kLint, kNone, "error",
           "A file with the model's weights is missing, cut off or outside its folder",
           "PyTorch writes weights to MODEL.onnx.data, which must be copied with the model, and under the name that "
           "the model has for it. The other rules still run, without those weights' values.")
ASSAY_RULE(kBrokenGraph, "broken-graph", kLint, kNone, "error",
           "A tensor has no source or two, or the nodes form a cycle",
           "Such a graph cannot run, and no other rule is tried. An edit by hand is the usual cause.")
ASSAY_RULE(kUnsortedNodes, "unsorted-nodes", kLint, kNone, "error; in other commands a warning",
           "A node is listed before the one that makes its input",
           "ONNX requires nodes in an order that runs. ONNX Runtime sorts them, and other engines may not. The other "
           "commands of assay sort them and go on.")
ASSAY_RULE(kRepeatedName, "repeated-name", kLint, kNone, "error", "Two nodes of a graph have one name",
           "ONNX's checker lets this pass, and ONNX Runtime refuses the model.")
ASSAY_RULE(kIrVersion, "ir-version", kLint, kNone, "error or warning",
           "The file's IR version is newer than engines read, and than the model needs",
           "The onnx package stamps each model that it makes with its own IR version, whatever the model uses, and "
           "ONNX Runtime refuses a version that it does not know.")
ASSAY_RULE(kUnknownOpset, "unknown-opset", kLint, kNone, "warning",
           "An opset of the model or of a function is [newer than assay knows](operators.md#unknown-opsets)",
           "Any operator may have changed there. Nodes of that opset are not checked against ONNX's definitions, and "
           "no command computes, rewrites or converts them.")
ASSAY_RULE(
    kInvalidNode, "invalid-node", kLint, kNone, "error", "A node does not fit its operator's definition",
    "The opset lacks the operator, or the node has the wrong number of inputs or outputs, or an attribute that is "
    "unknown, missing or of the wrong type. Changing a model's opset number without converting its nodes does this.")
ASSAY_RULE(kOnnxChecker, "onnx-checker", kLint, kNone, "error",
           "ONNX's own checker rejects the model, for a reason that no other rule gives",
           "This is onnx.checker.check_model with full_check. It stops at its first objection.")
ASSAY_RULE(kCustomOperator, "custom-operator", kLint, kNone, "warning or note", "An operator is not ONNX's",
           "Only an engine that has the operator, or is given a library with it, can run the model. Shapes after such "
           "a node are known only as far as the file declares them.")
ASSAY_RULE(kTypeConflict, "type-conflict", kLint, kNone, "error",
           "A node reads an element type that its operator does not take, or two that must be one",
           "ONNX converts no types by itself, and an older opset allows fewer than a newer one.")
ASSAY_RULE(kShapeConflict, "shape-conflict", kLint, kNone, "error or warning",
           "A node's inputs have shapes that do not fit it, its attributes or each other",
           "Shapes are followed from the model's inputs, in symbols where axes are dynamic. This is stricter than "
           "ONNX's checker, which passes a Conv whose bias has the wrong length. A conflict in one branch of an If is "
           "a warning, since that branch may be meant for other shapes.")
ASSAY_RULE(kWrongDeclaration, "wrong-declaration", kLint, kNone, "error",
           "The file declares another type or shape for a tensor than it has",
           "Engines plan memory and fusions from these. The repair corrects inner tensors, and leaves the model's "
           "inputs and outputs to you.")
ASSAY_RULE(kLostDynamicAxis, "lost-dynamic-axis", kLint, kNone, "error or warning",
           "An axis is declared dynamic, but the graph holds it to one size",
           "Tracing stores a size as a number when the code turns it into a Python int, or when the example's is 1. "
           "That is an error. It is a warning where the weights fix the size, and where an output is declared with "
           "other dynamic axes than it has. With more than 16 dynamic axes only the outputs are checked.")
ASSAY_RULE(kDeadNode, "dead-node", kLint, kNone, "warning", "No output depends on a node",
           "Such a node costs time on an engine that keeps it, and may be a result that was meant to be an output.")
ASSAY_RULE(kUnusedWeight, "unused-weight", kLint, kNone, "warning", "No output depends on a weight",
           "It makes the file larger, and may belong to a layer that the export lost. The repair keeps one that a "
           "caller can give as an input.")
ASSAY_RULE(kUnusedInput, "unused-input", kLint, kNone, "warning", "No output depends on an input",
           "Callers must give it all the same, and may think that it counts.")
ASSAY_RULE(kConstantOutput, "constant-output", kLint, kNone, "warning, or error for all",
           "An output is cut off from the inputs",
           "It is an error if all outputs are. A model without inputs is left alone.")
ASSAY_RULE(kWeightIsInput, "weight-is-input", kLint, kNone, "note", "Weights are listed as inputs too",
           "A caller may then replace them, so an engine cannot treat them as constants.")
ASSAY_RULE(kTrainingLeftover, "training-leftover", kLint, kNone, "error, warning or note",
           "A node is in training mode, or serves only for training",
           "Dropout in training mode gives another result at each run, and BatchNormalization uses the statistics of "
           "the batch in place of those that it has learnt. Losses, and a Dropout that does nothing, are reported too.")
ASSAY_RULE(kNonFiniteWeight, "non-finite-weight", kLint, kNone, "error",
           "A weight holds NaN or an infinity, or a variance is negative",
           "One such value spreads to most outputs. An infinity that serves as a mask or a limit is left alone, and so "
           "is a lone NaN that nothing multiplies by.")
ASSAY_RULE(
    kFloat16Overflow, "float16-overflow", kLint, kNone, "error, warning or note",
    "A constant, or a square in a norm, is past 65504 and does not fit float16",
    "Masks of -1e9 and norms that are written out in steps are the usual causes of NaN in a model that was converted. "
    "ONNX Runtime's CPU provider hides this, since it computes most nodes in float32. In a float32 model it is a note.")
ASSAY_RULE(
    kBrokenQdq, "broken-qdq", kLint, kNone, "error or warning",
    "QuantizeLinear and DequantizeLinear nodes do not go together",
    "A pair must have one scale, zero point and axis; a scale must be finite and not zero; quantised integers must be "
    "dequantised before arithmetic; and an int32 bias must have the scale of the input times that of the weights.")
ASSAY_RULE(kBiasOverflow, "bias-overflow", kLint, kNone, "error", "A quantised bias is at the limit of int32",
           "The scale of a bias is that of the input times that of the weights. A channel of tiny weights makes it so "
           "small that the bias no longer fits, and some quantisers then store the limit in its place.")
ASSAY_RULE(kUnsupportedOpset, "unsupported-opset", kLint, kNone, "error or warning",
           "The target does not take the model's opset",
           "The finding names the opset to export with. TensorRT's parser may accept a newer one than it documents, "
           "and then reads changed operators by their older definitions.")
ASSAY_RULE(kUnsupportedOperator, "unsupported-operator", kLint, kNone, "error or warning",
           "The target lacks an operator",
           "It is a warning for an operator that a plugin may bring, and for a version that no table has, unless the "
           "releases before and after it both lack the operator.")
ASSAY_RULE(kUnsupportedType, "unsupported-type", kLint, kNone, "error or warning",
           "The target has an operator, but not for this element type",
           "The type is that of the node's data. For TensorRT it is a warning on int32, int64 and bool, where its "
           "documentation lists less than its parser takes.")
ASSAY_RULE(kUnsupportedForm, "unsupported-form", kLint, kNone, "error",
           "The target has an operator, but not with these attributes or inputs",
           "An installed engine is asked about each kind of node alone. For TensorRT there is a list of its documented "
           "restrictions, such as zero points that must be 0.")
ASSAY_RULE(kTargetRefuses, "target-refuses", kLint, kNone, "error",
           "The installed target refuses the model, and takes each of its nodes alone",
           "The finding has the engine's own words.")
