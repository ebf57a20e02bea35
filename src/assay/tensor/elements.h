#pragma once

#include <span>
#include <string>
#include <vector>

#include "assay/tensor/tensor.h"

// Reading and writing the elements of any numeric tensor as float64 or int64. A uint64 passes through int64 as its
// bit pattern.
namespace assay {

void read(const Tensor& tensor, int64_t begin, std::span<double> out);
void read(const Tensor& tensor, int64_t begin, std::span<int64_t> out);

// Floats round to nearest. Integers wrap, and a float that becomes an integer is truncated first.
// Two threads must not write parts of one byte of a packed type.
void write(Tensor& tensor, int64_t begin, std::span<const double> values);
void write(Tensor& tensor, int64_t begin, std::span<const int64_t> values);

double number_at(const Tensor& tensor, int64_t index);
int64_t integer_at(const Tensor& tensor, int64_t index);
std::vector<double> numbers_of(const Tensor& tensor);
std::vector<int64_t> integers_of(const Tensor& tensor);

Tensor tensor_of(DType dtype, Dims dims, std::span<const double> values);
Tensor tensor_of(DType dtype, Dims dims, std::span<const int64_t> values);
Tensor scalar_of(DType dtype, double value);

// The tensor in another type, aligned. It is shared, not copied, if it is that already.
Tensor convert(const Tensor& tensor, DType dtype);

// A type of whole bytes that holds every value of `dtype`: the same one, unless it is packed.
DType unpacked(DType dtype);

// An element as text, with every digit of an integer.
std::string element_text(const Tensor& tensor, int64_t index, int digits = 6);

}  // namespace assay
