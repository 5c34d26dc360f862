#define SEQAN_SIMD_ENABLED 1
#include <seqan/align_parallel.h>

#include "peers.hpp"

namespace gpuspan::benchmark {

struct SeqanDnaPairs::Sets {
  std::vector<seqan::DnaString> sequences;
  seqan::StringSet<seqan::DnaString, seqan::Dependent<>> left;
  seqan::StringSet<seqan::DnaString, seqan::Dependent<>> right;
};

SeqanDnaPairs::SeqanDnaPairs(const std::vector<std::string>& sequences) : sets_(new Sets) {
  sets_->sequences.assign(sequences.begin(), sequences.end());
  for (size_t i = 0; i < sequences.size(); ++i) {
    for (size_t j = i + 1; j < sequences.size(); ++j) {
      seqan::appendValue(sets_->left, sets_->sequences[i]);
      seqan::appendValue(sets_->right, sets_->sequences[j]);
    }
  }
}

SeqanDnaPairs::~SeqanDnaPairs() { delete sets_; }

int64_t SeqanDnaPairs::align() const {
  const seqan::Score<int16_t, seqan::Simple> scoring(2, -3, -2, -5);
  const seqan::ExecutionPolicy<seqan::Serial, seqan::Vectorial> policy;
  int64_t sum = 0;
  for (const int16_t score : seqan::globalAlignmentScore(policy, sets_->left, sets_->right, scoring))
    sum += score;
  return sum;
}

}  // namespace gpuspan::benchmark
