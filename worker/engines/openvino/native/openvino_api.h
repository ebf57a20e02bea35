#pragma once

#include <openvino/c/openvino.h>

#include <memory>
#include <string>
#include <utility>

#include "worker/backend.h"

// A function of OpenVINO's header: its declaration gives the type, and the loaded library gives the address.
#define ASSAY_OV(name) \
  ::assay::worker::OpenVino::Symbol<decltype(name)> { #name }

namespace assay::worker {

// OpenVINO's C API from 2025.1 on, in a library that is loaded at run time.
class OpenVino {
 public:
  template <class Function>
  struct Symbol {
    const char* name;
  };

  using Core = std::shared_ptr<ov_core_t>;
  using Model = std::shared_ptr<ov_model_t>;
  using CompiledModel = std::shared_ptr<ov_compiled_model_t>;
  using Request = std::shared_ptr<ov_infer_request_t>;
  using Tensor = std::shared_ptr<ov_tensor_t>;

  explicit OpenVino(const std::vector<std::string_view>& libraries);

  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const Library& library() const { return library_; }

  template <class Function>
  Function* operator[](Symbol<Function> symbol) const {
    return library_.require<Function>(symbol.name);
  }

  // Throws unless the function succeeds.
  template <class Function, class... Args>
  void call(Symbol<Function> symbol, Args... args) const {
    if ((*this)[symbol](args...) != OK) fail("refused", symbol.name);
  }

  // Calls a function whose last parameter receives the result.
  template <class Result, class Function, class... Args>
  [[nodiscard]] Result get(Symbol<Function> symbol, Args... args) const {
    Result result{};
    call(symbol, args..., &result);
    return result;
  }

  // As get(), for an object that `release` must free.
  template <class Object, class Function, class... Args>
  [[nodiscard]] std::shared_ptr<Object> make(Symbol<void(Object*)> release, Symbol<Function> symbol,
                                             Args... args) const {
    return {get<Object*>(symbol, args...), (*this)[release]};
  }

  // Copies a string that the engine allocated, and frees it.
  [[nodiscard]] std::string take(const char* text) const;

  // Throws the engine's last message.
  [[noreturn]] void fail(const char* cause, const std::string& function = "a call") const;

  // The tensor shares the view's memory.
  [[nodiscard]] Tensor tensor_of(const wire::TensorView& view) const;
  // The view shares the tensor's memory.
  [[nodiscard]] wire::TensorView view_of(const std::string& name, const Tensor& tensor) const;

  [[nodiscard]] std::vector<std::string> devices_of(const Core& core) const;
  [[nodiscard]] std::string property_of(const CompiledModel& compiled, const char* key) const;

 private:
  Library library_;
  std::string version_;
};

}  // namespace assay::worker
