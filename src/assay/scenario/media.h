#pragma once

#include "assay/inputs/samples.h"
#include "assay/scenario/tokenizer.h"

// Text and sound as inputs.
namespace assay::scenario {

// The .txt files, or the .wav files, that a path names: itself, or those of a folder with no tensors and no pictures.
std::vector<Path> text_files(const Path& path);
std::vector<Path> sound_files(const Path& path);

// With plain line ends.
std::string text_in(const Path& file);

// The input that takes a sound: the first of floats, among those that are not `left_out`.
const Value& sound_input(const Graph& graph, std::span<const Value* const> left_out = {});

// For a model that runs once: a sample for the prompt, for each line of text, or for each sound. None if the options
// name no such thing.
std::vector<inputs::Sample> media_samples(const Model& model, const inputs::Options& options);

}  // namespace assay::scenario
