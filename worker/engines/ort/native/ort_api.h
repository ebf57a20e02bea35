#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <vector>

#include "worker/backend.h"

namespace assay::worker {

template <class T>
using OrtOwner = std::unique_ptr<T, void (*)(T*)>;

// The minor version, and that of the API, from which a provider may be a library of its own.
constexpr int kFirstWithPlugins = 23;

// ONNX Runtime's C API, from a library that is loaded at run time.
class Ort {
 public:
  // Takes the first of `libraries` that loads.
  explicit Ort(const std::vector<std::string_view>& libraries);

  const OrtApi* operator->() const { return api_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] int minor_version() const { return std::stoi(version_.substr(version_.find('.') + 1)); }
  [[nodiscard]] const std::string& library() const { return library_; }

  // Throws a Failure with the status's message, if there is one.
  void check(OrtStatus* status, const char* cause = "refused") const;

  // Calls a function of the API whose last parameter receives a new object.
  template <class T, class Create, class... Args>
  OrtOwner<T> make(void (*release)(T*), Create create, Args... args) const {
    T* object = nullptr;
    check(create(args..., &object));
    return {object, release};
  }

 private:
  const OrtApi* api_ = nullptr;
  std::string version_;
  std::string library_;
};

std::vector<const char*> c_strings(const std::vector<std::string>& strings);

}  // namespace assay::worker
