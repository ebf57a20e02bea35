#include "assay/serve/shadow.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/process.h"
#include "assay/io/finding_json.h"
#include "assay/io/tensor_file.h"

namespace assay::serve {
namespace {

constexpr size_t kMostWaiting = 4;
constexpr int kMostLogged = 100;  // Later findings only count in the metric.
constexpr int kLowestPriority = 19;

double share_in(std::string_view argument) {
  if (argument.empty()) return 0;
  const bool is_percent = argument.ends_with('%');
  const double share = parse_number(argument.substr(0, argument.size() - (is_percent ? 1 : 0))).value_or(-1);
  if (share >= 0 && (is_percent ? share <= 100 : share < 1)) return is_percent ? share / 100 : share;
  throw Error(Cause::kBadInput, text("--shadow: \"{}\" is no share", argument), "write it as 1% or 100%, or as 0.01");
}

// The open file outlives the scratch folder and so its own name. That way no request's data stays on the disk.
Descriptor nameless_file(std::span<const NamedTensor> tensors, const ScratchFolder& folder) {
  const Path path = folder.path() + "/tensors.npz";
  io::save_tensors(tensors, path);
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

Shadow::Shadow(const Options& options) : share_(share_in(options.shadow)), folder_(options.shadow_folder) {
  if (share_ == 0 && !folder_.empty()) bad_input("--shadow-folder needs --shadow");
  if (!folder_.empty()) {
    std::error_code ignored;  // The next line reports it.
    std::filesystem::create_directories(folder_, ignored);
    require_writable(folder_ / "request.npz");
  }
  if (share_ > 0) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Shadow::offer(Instance::Shared& model, const std::string& precision, const TensorMap& feeds,
                   std::span<const Tensor> outputs) {
  if (share_ == 0) return;
  const std::scoped_lock lock(mutex_);
  double& credit = credits_.try_emplace(&model, 1 - share_).first->second;
  credit += share_;
  if (credit < 1 - 1e-9) return;
  credit -= 1;
  if (answers_.size() >= kMostWaiting)
    return model.metrics.change([](Counts& counts) { ++counts.shadowed["skipped"]; });
  Answer& answer = answers_.emplace_back(&model, precision);
  for (const auto& [name, tensor] : feeds) answer.inputs.emplace_back(name, tensor);
  for (const auto [value, tensor] : std::views::zip(model.setup.work->model.graph->outputs, outputs)) {
    if (tensor) answer.outputs.emplace_back(value->name, tensor);
  }
  has_grown_.notify_one();
}

void Shadow::work(const std::stop_token& stop) {
  ::setpriority(PRIO_PROCESS, 0, kLowestPriority);  // On Linux that is this thread alone, and what it starts.
  std::unique_lock lock(mutex_);
  while (has_grown_.wait(lock, stop, [&] { return !answers_.empty(); }) && !stop.stop_requested()) {
    const Answer answer = std::move(answers_.front());
    answers_.pop_front();
    lock.unlock();
    std::string verdict = "incomplete";
    try {
      verdict = check(answer, stop);
    } catch (const std::exception& error) {
      if (!stop.stop_requested())
        log_finding(answer, {.rule = Rule::kShadowNotJudged, .severity = Severity::kWarning, .message = error.what()});
    }
    answer.model->metrics.change([&](Counts& counts) { ++counts.shadowed[verdict]; });
    lock.lock();
  }
}

std::string Shadow::check(const Answer& answer, const std::stop_token& stop) {
  if (!answer.model->files.are_in_place()) return "skipped";  // The check would read another model.
  const auto [inputs, outputs] = [&] {
    const ScratchFolder folder;
    return std::pair{nameless_file(answer.inputs, folder), nameless_file(answer.outputs, folder)};
  }();
  const std::optional<Finished> finished =
      run_program(std::vector<std::string>{(install_prefix() / "bin/assay").string(), "verify",
                                           std::filesystem::absolute(answer.model->setup.work->path).string(),
                                           "--inputs=/dev/fd/3", "--engine=dump:path=/dev/fd/4," + answer.precision,
                                           "--reproducers", "", "--threads=1", "--json"},
                  "", {inputs.get(), outputs.get()}, stop);
  if (!finished) throw Error(Cause::kUnavailable, text("cannot start the check: {}", last_system_error()));
  const io::Json report = io::Json::parse(finished->output, nullptr, false);
  if (!report.contains("runs"))
    throw Error(Cause::kUnavailable, text("the check ended early: {}", trim(finished->complaint)));
  const io::Json& run = report["runs"].at(0);
  for (const io::Json& entry : run.at("findings")) {
    Finding finding = io::finding_from(entry);
    if (finding.severity != Severity::kError) continue;
    log_finding(answer, std::move(finding));
    break;
  }
  return run.at("verdict");
}

void Shadow::log_finding(const Answer& answer, Finding finding) {
  if (logged_ >= kMostLogged) return;
  ++logged_;
  const Instance::Shared& model = *answer.model;
  finding.message = text("{}: {}", model.name, finding.message);
  finding.help = "with --shadow-folder such a request is kept, and `assay verify` finds the node with it";
  if (!folder_.empty()) {
    TakenNames taken;
    const std::string name = text("{}-{}-{}", fresh_file_name(model.name, taken), std::time(nullptr), logged_);
    Path file = folder_ / (name + ".npz");
    for (int copy = 2; is_there(file); ++copy) file = folder_ / text("{}-{}.npz", name, copy);
    try {
      io::save_tensors(answer.inputs, file);
      finding.help = text("to find the node: assay verify {} --engine {} --inputs {}", model.setup.work->path.string(),
                          model.setup.spec, file.string());
    } catch (const Error& error) {
      finding.help = text("the request could not be kept: {}", error.what());
    }
  }
  model.log(finding);
}

}  // namespace assay::serve
