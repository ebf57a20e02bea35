#include "assay/engines/runner.h"

#include "assay/ir/weight_bytes.h"

namespace assay::engines {
namespace {

// A session has threads and arenas of its own.
constexpr size_t kLeastSessionBytes = 4 << 20;

// Weights go by their place in memory, which is the same in each cut-out of a model.
std::string content_key(const Model& model, const Runner::Request& request) {
  std::string key = text("{}\n{}\n{}\n", model.file.string(), request.variant.option, request.inner.size());
  const auto add = [&](const std::string& word) { key += text("{}:{}", word.size(), word); };
  for (const auto* ends : {&model.graph->inputs, &model.graph->outputs}) {
    for (const Value* value : *ends) add(value->name + value->type.to_text());
    key += '\n';
  }
  for (const Value* weight : model.graph->weights)
    add(text("{}", static_cast<const void*>(weight->weight.tensor.bytes().view().data())));
  for (const Node* node : model.graph->nodes()) add(node->label + node->op_type);
  return key;
}

// Cut-outs with many weights take turns, so that only one of them is in memory beside the whole model.
std::unique_lock<std::mutex> turn_for(const Model& model, const Runner::Request& request) {
  constexpr size_t kHeavyBytes = 128 << 20;
  static std::mutex heavy;
  if (!request.is_aside || weight_bytes(*model.graph) < kHeavyBytes) return {};
  return std::unique_lock(heavy);
}

size_t bytes_held_by(const Model& model, const RunOutputs& outputs) {
  size_t bytes = kLeastSessionBytes + weight_bytes(*model.graph);
  for (const Tensor& output : outputs.tensors) bytes += output.bytes().size();
  return bytes;
}

std::unique_ptr<Session> load_as_requested(Engine& engine, const Model& model, const Runner::Request& request) {
  if (!request.inner.empty()) return engine.load_showing(model, request.inner);
  if (!request.variant.option.empty()) return engine.load_as(request.variant, model);
  if (request.is_tapped) return engine.load_tapped(model, request.is_aside);
  return request.is_aside ? engine.load_aside(model) : engine.load(model);
}

}  // namespace

Runner::Runner(Opener open, const Budgets& budgets)
    : open_(std::move(open)),
      budgets_(budgets),
      engine_(open_()),
      info_(engine_->info()),
      can_run_aside_(engine_->can_load_aside()) {}

// Unloading hundreds of sessions takes seconds, and is pointless if nobody else has the engine.
Runner::~Runner() {
  if (engine_.use_count() > 1 + std::ssize(sessions_)) return;
  for (const auto& [key, kept] : sessions_) kept.loaded->session->abandon();
}

RunResult Runner::run(const Model& model, const TensorMap& feeds, const Request& request) {
  const std::unique_lock turn = turn_for(model, request);
  const std::string key = content_key(model, request);
  Kept kept = take_kept(key);
  if (kept.bytes == 0) return run_on(std::move(kept.loaded), key, model, feeds, request);

  // This session was kept only to save a load, so a failure counts only if a fresh session has it too.
  kept.loaded->session->start_afresh();
  Request tentative = request;
  tentative.is_tentative = true;
  RunResult result = run_on(std::move(kept.loaded), key, model, feeds, tentative);
  return result ? result : run_on(nullptr, key, model, feeds, request);
}

RunResult Runner::run_on(std::shared_ptr<Loaded> loaded, const std::string& key, const Model& model,
                         const TensorMap& feeds, const Request& request) {
  try {
    if (!loaded) {
      loaded = std::make_shared<Loaded>();
      loaded->engine = running_engine();
      loaded->session = load_as_requested(*loaded->engine, model, request);
    }
    RunOutputs outputs;
    if (request.inner.empty()) {
      outputs.tensors = loaded->session->run(feeds);
    } else {
      outputs.shown = loaded->session->show(feeds);
    }
    outputs.nodes_on_cpu = loaded->session->nodes_on_cpu();
    outputs.findings = loaded->session->findings();
    keep(key, {loaded, bytes_held_by(model, outputs)}, request.stays_loaded);
    return outputs;
  } catch (const EngineFailure& failure) {
    return std::unexpected(failed(loaded->engine, {failure, model, feeds}, request.is_tentative));
  }
}

std::expected<void, FailedRun> Runner::run_in_turn(const Model& model,
                                                   const std::function<const TensorMap&(size_t)>& feeds_of,
                                                   const GoesOn& goes_on, const Variant& variant) {
  Loaded loaded;
  size_t run = 0;
  try {
    loaded.engine = running_engine();
    loaded.session = load_as_requested(*loaded.engine, model, {.variant = variant});
    while (goes_on(run, loaded.session->run(feeds_of(run)))) ++run;
    return {};
  } catch (const EngineFailure& failure) {
    return std::unexpected(failed(loaded.engine, {failure, model, feeds_of(run)}));
  }
}

std::expected<std::vector<Variant>, FailedRun> Runner::variants_of(const Variant& variant, const Model& model,
                                                                   bool lists_all) {
  std::shared_ptr<Engine> engine;
  try {
    engine = running_engine();
    return engine->variants_of(variant, model, lists_all);
  } catch (const EngineFailure& failure) {
    return std::unexpected(failed(engine, {failure, model}));
  }
}

std::shared_ptr<Engine> Runner::last_engine() const {
  const std::scoped_lock lock(mutex_);
  return engine_;
}

std::optional<FailedRun> Runner::final_failure() const {
  const std::scoped_lock lock(mutex_);
  return restarts_ == budgets_.restarts ? ended_by_ : std::nullopt;
}

std::optional<FailedRun> Runner::take_fatal_failure() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(first_fatal_, std::nullopt);
}

std::shared_ptr<Engine> Runner::running_engine() {
  const std::scoped_lock lock(mutex_);
  if (!ended_by_) return engine_;
  if (restarts_ == budgets_.restarts) throw EngineFailure(ended_by_->failure);
  engine_ = open_();
  ended_by_.reset();
  ++restarts_;
  return engine_;
}

Runner::Kept Runner::take_kept(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sessions_.extract(key);
  if (!entry) return {};
  session_bytes_ -= entry.mapped().bytes;
  if (entry.mapped().bytes > 0 && !reuses_sessions_) return {};
  if (entry.mapped().bytes > 0) ++reuses_;
  return entry.mapped();
}

void Runner::keep(const std::string& key, Kept kept, bool is_beyond_budget) {
  const std::scoped_lock lock(mutex_);
  if (is_beyond_budget) kept.bytes = 0;
  const bool is_running = kept.loaded->engine == engine_ && !ended_by_;
  if (is_running && session_bytes_ + kept.bytes <= budgets_.sessions && sessions_.try_emplace(key, kept).second)
    session_bytes_ += kept.bytes;
}

FailedRun Runner::failed(const std::shared_ptr<Engine>& engine, FailedRun run, bool is_tentative) {
  const std::scoped_lock lock(mutex_);
  if (run.is_fatal() && engine == engine_ && !ended_by_) {
    ended_by_ = run;
    if (!first_fatal_ && !is_tentative) first_fatal_ = run;
    sessions_.clear();
    session_bytes_ = 0;
  }
  return run;
}

void Runner::forget_taps() {
  taps_.clear();
  tap_bytes_ = 0;
}

void Runner::keep_tap(const std::string& name, const Tensor& tap) {
  tap_bytes_ += tap.bytes().size();
  if (tap_bytes_ > budgets_.taps) return taps_.clear();
  taps_[name] = tap;
}

}  // namespace assay::engines
