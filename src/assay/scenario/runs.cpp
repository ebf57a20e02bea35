#include "assay/scenario/runs.h"

#include <ranges>

#include "assay/engines/catalogue.h"
#include "assay/interp/reference.h"

namespace assay::scenario {
namespace {

// Below this many bytes of weights, the reference has made its steps before a worker has started.
constexpr size_t kSmallModel = 1 << 20;

bool is_small(const Model& model) {
  size_t bytes = 0;
  for_each_graph(*model.graph, [&](const Graph& graph) {
    for (const auto& value : graph.values())
      bytes += value->constant() != nullptr ? value->constant()->bytes().size() : 0;
  });
  return bytes < kSmallModel;
}

class UsualRunner {
 public:
  std::vector<Tensor> run(const Model& model, const TensorMap& feeds, std::span<const engines::Carry> carried) {
    const auto [entry, is_new] = sessions_.try_emplace(model.graph);
    std::unique_ptr<engines::Session>& session = entry->second;
    if (session) return session->run_carrying(feeds, carried);
    if (is_new && !is_small(model)) {
      try {
        if (!engine_) engine_ = engines::open({engines::default_engine().name}, {});
        session = engine_->load(model);
        return session->run_carrying(feeds, carried);
      } catch (const engines::EngineFailure&) {
        session.reset();
      }
    }
    return {std::from_range, interp::run_reference(model, feeds) | std::views::transform(&Estimate::rounded)};
  }

 private:
  std::unique_ptr<engines::Engine> engine_;
  std::map<std::shared_ptr<Graph>, std::unique_ptr<engines::Session>> sessions_;  // null for the reference
};

}  // namespace

Run usual_run() { return std::bind_front(&UsualRunner::run, std::make_shared<UsualRunner>()); }

Run run_on(engines::Session& session, const Model& model) {
  return [&session, graph = model.graph, other = usual_run()](const Model& asked, const TensorMap& feeds,
                                                              std::span<const engines::Carry> carried) {
    return asked.graph == graph ? session.run_carrying(feeds, carried) : other(asked, feeds, carried);
  };
}

bool is_slow_to_step(const engines::Info& engine) {
  const engines::EngineDescriptor* descriptor = engines::find_descriptor(engine.name);
  return engine.fixes_shapes || engine.converts || engine.is_emulated || engine.shows_in_place ||
         !engine.operators.empty() || !engine.why_nothing_runs.empty() || !engine.may_keep_state ||
         (descriptor != nullptr && descriptor->compiles_ahead);
}

}  // namespace assay::scenario
