#include "include/assay/plugin.h"

#include <array>

#include "worker/backend.h"
#include "worker/c_tensors.h"

namespace assay::worker {
namespace {

void check(AssayFailure failure, const char* cause = "refused") {
  if (failure != nullptr) throw Failure(cause, failure);
}

std::string text_or(const char* text, const char* fallback) { return text != nullptr ? text : fallback; }

std::vector<AssayTensor> c_tensors(const std::vector<wire::TensorView>& views) {
  std::vector<AssayTensor> tensors;
  for (const wire::TensorView& view : views) {
    if (view.dtype == wire::TensorView::kSequence) throw Failure("refused", "a plugin cannot be given a sequence");
    tensors.push_back(wire::to_c(view));
  }
  return tensors;
}

class PluginModel : public LoadedModel {
 public:
  PluginModel(const AssayPlugin& plugin, std::string_view model) : plugin_(plugin) {
    check(plugin.load(plugin.state, model.data(), model.size(), &session_));
  }
  PluginModel(const PluginModel&) = delete;
  PluginModel& operator=(const PluginModel&) = delete;
  ~PluginModel() override {
    if (plugin_.unload != nullptr) plugin_.unload(session_);
  }

  void run(const wire::Message& request, wire::Message& reply) override {
    struct Results : AssayResults {
      wire::Message* reply;
    };
    const auto add = [](AssayResults* self, const AssayTensor* output) {
      wire::Message& message = *static_cast<Results*>(self)->reply;
      wire::TensorView view = wire::from_c(*output);
      view.data = message.keep(std::string(view.data));
      message.add_tensor(view);
    };
    Results results{{add}, &reply};
    const std::vector<wire::TensorView> views = request.tensors();
    check(plugin_.run(session_, c_tensors(views).data(), views.size(), &results));
  }

 private:
  const AssayPlugin& plugin_;
  void* session_ = nullptr;
};

class PluginBackend : public Backend {
 public:
  PluginBackend(const wire::Message& hello, Options options)
      : library_(hello.all("library"), "a plugin of assay"), options_(std::move(options)) {
    std::vector<AssayOption> given;
    for (const auto& [key, value] : options_) given.push_back({key.c_str(), value.c_str()});
    const auto open = library_.require<decltype(assay_plugin_open)>("assay_plugin_open");
    check(open(given.data(), given.size(), &plugin_), given.empty() ? "missing" : "usage");
    if (plugin_.abi < 1 || plugin_.abi > ASSAY_PLUGIN_VERSION) {
      throw Failure("missing", library_.path() + " gives the abi " + std::to_string(plugin_.abi) +
                                   ", and this assay has version " + std::to_string(ASSAY_PLUGIN_VERSION) +
                                   " of plugin.h");
    }
    if (!is_runtime() && (plugin_.compute == nullptr || plugin_.operators == nullptr))
      throw Failure("missing", library_.path() + " gives neither load and run, nor operators and compute");
  }

  void describe(wire::Message& reply) const override {
    reply.add("title", text_or(plugin_.name, "plugin")).add("version", text_or(plugin_.version, ""));
    reply.add("device", text_or(plugin_.device, "device")).add("library", library_.path());
    reply.add("precision", text_or(plugin_.precision, ""));
    if (is_runtime()) return;
    reply.add("ability", "kernels");
    for (const char* const* name = plugin_.operators; *name != nullptr; ++name) reply.add("operator", *name);
  }

  std::unique_ptr<LoadedModel> load(const wire::Message& request, wire::Message& /*reply*/) override {
    return std::make_unique<PluginModel>(plugin_, request.all("model").at(0));
  }

  void compute(const wire::Message& request, wire::Message& reply) override {
    const std::vector<wire::TensorView> views = request.tensors();
    const std::vector<AssayTensor> all = c_tensors(views);
    const std::string name = request.get("node");
    const std::string op = request.get("operator");
    const size_t attributes = std::stoul(request.get("attributes"));
    const size_t inputs = std::stoul(request.get("inputs"));
    const AssayNode node{name.c_str(),
                         op.c_str(),
                         std::stoll(request.get("opset")),
                         all.data(),
                         attributes,
                         all.data() + attributes,
                         inputs,
                         all.data() + attributes + inputs,
                         all.size() - attributes - inputs};
    check(plugin_.compute(plugin_.state, &node));
    // The outputs lie in the request, which is mapped privately.
    reply.keep(std::make_shared<wire::Message>(request));
    for (size_t i = attributes + inputs; i < views.size(); ++i) reply.add_tensor(views[i]);
  }

 private:
  [[nodiscard]] bool is_runtime() const { return plugin_.load != nullptr && plugin_.run != nullptr; }

  Library library_;
  Options options_;
  AssayPlugin plugin_{};
  // A plugin of a later version fills its larger struct before it can be refused.
  [[maybe_unused]] std::array<char, 1024> room_{};
};

std::unique_ptr<Backend> open_plugin(const wire::Message& hello, const Options& options) {
  return std::make_unique<PluginBackend>(hello, options);
}

const Register kEngine("plugin", open_plugin);

}  // namespace
}  // namespace assay::worker
