#include "replay/message_matching.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuspan::replay {
namespace {

using trace::Transfer;
using trace::TransferKind;

class Matcher {
 public:
  explicit Matcher(const trace::Trace& trace) : trace_(trace) {
    for (size_t p = 0; p < trace.processes.size(); ++p) {
      partners_.emplace_back(trace.processes[p].transfers.size());
      for (size_t t = 0; t < partners_[p].size(); ++t) file({p, t});
    }
  }

  Partners match() && {
    for (auto& [key, channel] : channels_) match_messages(channel);
    for (auto& [key, members] : collectives_) match_collective(members);
    return std::move(partners_);
  }

 private:
  struct Channel {
    std::vector<TransferRef> sends;
    std::vector<TransferRef> receives;
  };

  [[nodiscard]] const Transfer& at(TransferRef ref) const {
    return trace_.processes[ref.process].transfers[ref.transfer];
  }
  [[nodiscard]] int rank_of(TransferRef ref) const { return trace_.processes[ref.process].rank; }

  void file(TransferRef ref) {
    const Transfer& transfer = at(ref);
    if (transfer.kind == TransferKind::send) {
      channels_[{transfer.communicator, rank_of(ref), transfer.peer, transfer.tag}].sends.push_back(ref);
    } else if (transfer.kind == TransferKind::receive) {
      channels_[{transfer.communicator, transfer.peer, rank_of(ref), transfer.tag}].receives.push_back(ref);
    } else {
      collectives_[{transfer.communicator, transfer.tag}].push_back(ref);
    }
  }

  void link(TransferRef from, TransferRef to) { partners_[from.process][from.transfer] = to; }

  /// MPI's messages do not overtake, so a channel's sends and receives pair up in the order of posting.
  void match_messages(Channel& channel) {
    const auto posting = [&](TransferRef ref) { return at(ref).posted_by; };
    std::ranges::sort(channel.sends, {}, posting);
    std::ranges::sort(channel.receives, {}, posting);
    for (size_t i = 0; i < std::min(channel.sends.size(), channel.receives.size()); ++i) {
      link(channel.sends[i], channel.receives[i]);
      link(channel.receives[i], channel.sends[i]);
    }
  }

  void match_collective(std::vector<TransferRef>& members) {
    if (members.size() < 2) return;
    std::ranges::sort(members, std::greater(), [&](TransferRef ref) { return at(ref).posted_ns; });
    const auto root = std::ranges::find_if(members, [&](TransferRef ref) {
      return at(ref).kind == TransferKind::from_root && at(ref).peer == rank_of(ref);
    });
    for (const TransferRef member : members) {
      const TransferRef last_other = members[member == members[0] ? 1 : 0];
      link(member, root != members.end() && *root != member ? *root : last_other);
    }
  }

  const trace::Trace& trace_;
  Partners partners_;
  std::map<std::tuple<uint64_t, int, int, uint32_t>, Channel> channels_;
  std::map<std::pair<uint64_t, uint32_t>, std::vector<TransferRef>> collectives_;
};

}  // namespace

Partners match_transfers(const trace::Trace& trace) { return Matcher(trace).match(); }

}  // namespace gpuspan::replay
