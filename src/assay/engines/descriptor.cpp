#include "assay/engines/descriptor.h"

#include <algorithm>
#include <tuple>

namespace assay::engines {
namespace {

std::vector<EngineDescriptor>& registered() {
  static std::vector<EngineDescriptor> all;
  return all;
}

auto listing_order(const EngineDescriptor& engine) {
  return std::tuple(!engine.is_default, engine.needs_options, engine.packages.own.empty(), engine.name);
}

// What a purpose needs of an engine, and the end of the sentence that refuses it.
std::pair<Runs, std::string_view> demand_of(Purpose purpose) {
  switch (purpose) {
    case Purpose::kTime: return {Runs::kServedModel, "be timed"};
    case Purpose::kTune: return {Runs::kServedModel, "be tuned"};
    case Purpose::kServe: return {Runs::kServedModel, "serve one"};
    case Purpose::kQuantize: return {Runs::kAnyModel, "measure a quantised model"};
    case Purpose::kPackage: return {Runs::kAnyModel, "be the engine of a package"};
    case Purpose::kConform: return {Runs::kAnyModel, "be tried by conform, which makes its own models"};
    case Purpose::kRepair: return {Runs::kAnyModel, "try a repair"};
    case Purpose::kProbe: return {Runs::kAnyModel, "be measured by probe, which makes its own models"};
  }
  std::unreachable();
}

}  // namespace

Register::Register(EngineDescriptor descriptor) {
  const auto place = std::ranges::upper_bound(registered(), listing_order(descriptor), {}, listing_order);
  registered().insert(place, std::move(descriptor));
}

const std::vector<EngineDescriptor>& descriptors() { return registered(); }

const EngineDescriptor* find_descriptor(std::string_view name) {
  for (const EngineDescriptor& engine : descriptors()) {
    if (engine.name == name) return &engine;
  }
  return nullptr;
}

const EngineDescriptor& descriptor_of(std::string_view name) {
  if (const EngineDescriptor* engine = find_descriptor(name)) return *engine;
  const std::vector<std::string> names = engine_names();
  throw Error(
      Cause::kBadInput, text("there is no engine \"{}\"", name),
      suggest(name, names, text("the engines are {}; `assay engines` shows which work here", join(names, ", "))));
}

const EngineDescriptor& default_engine() { return descriptors().front(); }

const EngineDescriptor& simulator() { return *std::ranges::find_if(descriptors(), &EngineDescriptor::is_simulator); }

std::vector<std::string> engine_names(const std::function<bool(const EngineDescriptor&)>& passes) {
  std::vector<std::string> names;
  for (const EngineDescriptor& engine : descriptors()) {
    if (!passes || passes(engine)) names.push_back(engine.name);
  }
  return names;
}

void require_fit_for(Purpose purpose, const Spec& spec) {
  const EngineDescriptor& engine = descriptor_of(spec.name);
  const auto [least, refused] = demand_of(purpose);
  if (engine.runs >= least) return;
  throw Error(Cause::kBadInput,
              text("the engine {} runs {}, so it cannot {}", engine.name,
                   engine.is_service() ? "only the model that its server has" : "no model", refused),
              text("choose one that runs any model, such as {}", default_engine().name));
}

}  // namespace assay::engines
