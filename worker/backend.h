#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "worker/message.h"
#include "worker/timer.h"

// What the worker needs from each native engine. Requests and replies are those of docs/architecture.md.
namespace assay::worker {

using Options = std::map<std::string, std::string>;

// Becomes an "error" reply.
struct Failure : std::runtime_error {
  // `why` is "usage", "missing", "provider" or "refused".
  Failure(std::string why, const std::string& message) : std::runtime_error(message), cause(std::move(why)) {}

  std::string cause;
};

class LoadedModel {
 public:
  virtual ~LoadedModel() = default;
  virtual void run(const wire::Message& request, wire::Message& reply) = 0;

  // Whether the next run may write over the results of the last.
  [[nodiscard]] virtual bool reuses_results() const { return true; }

  // Each runs the model on the request's inputs, and they may do so at once. There are at most `streams`, or for 0 as
  // many as the engine would choose.
  virtual std::vector<Runner> runners(const wire::Message& request, size_t /*streams*/) {
    return {[this, &request] {
      wire::Message ignored;
      run(request, ignored);
    }};
  }
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual void describe(wire::Message& reply) const = 0;
  virtual std::unique_ptr<LoadedModel> load(const wire::Message& request, wire::Message& reply) = 0;
  virtual void list_variants(const wire::Message& /*request*/, wire::Message& /*reply*/) {}
  virtual void profile(const wire::Message& /*request*/, wire::Message& /*reply*/) {}
  virtual void save(const wire::Message& /*request*/, wire::Message& /*reply*/) {
    throw Failure("refused", "it has no files of its own");
  }
  virtual void compute(const wire::Message& /*request*/, wire::Message& /*reply*/) {
    throw Failure("refused", "it has no single kernels");
  }
};

// A request's fields `option`, each "key=value".
Options options_in(const wire::Message& request);

// The paths in an option's value, which colons separate.
std::vector<std::string> paths_in(const std::string& value);

// Throws unless the value is a fitting number.
int parse_threads(const std::string& value);

[[noreturn]] void no_such_option(const std::string& engine, const std::string& key,
                                 const std::vector<std::string>& known);

// Throws unless the value is one of the choices.
const std::string& one_of(const std::string& key, const std::string& value, const std::vector<std::string>& choices);

inline bool starts_with(std::string_view whole, std::string_view start) {
  return whole.substr(0, start.size()) == start;
}

// A shared library, which stays loaded.
class Library {
 public:
  // Takes the first of `paths` that loads. `title` is what it should be: "ONNX Runtime".
  Library(const std::vector<std::string_view>& paths, std::string title);

  [[nodiscard]] const std::string& path() const { return path_; }

  // Null if there is no such symbol.
  [[nodiscard]] void* find(const char* name) const;

  template <class Function>
  Function* require(const char* name) const {
    void* found = find(name);
    if (found == nullptr) throw Failure("missing", path_ + " is not " + title_ + ": it has no " + name);
    return reinterpret_cast<Function*>(found);
  }

 private:
  void* handle_ = nullptr;
  std::string path_;
  std::string title_;
};

using Opener = std::unique_ptr<Backend> (*)(const wire::Message& hello, const Options& options);

// An engine's native code makes itself known by defining one of these.
struct Register {
  Register(const char* engine, Opener opener);
};

// Starts the engine that the greeting names. Throws if this worker was built without it.
std::unique_ptr<Backend> open_backend(const wire::Message& hello);

}  // namespace assay::worker
