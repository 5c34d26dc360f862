#include "trace/perfetto_writer.hpp"

#include <protozero/pbf_builder.hpp>

namespace gpuspan::trace {
namespace {

using protozero::pbf_builder;

// Field numbers, named as in Perfetto's perfetto_trace.proto.
enum class TraceFile : uint32_t { packet = 1 };
enum class TracePacket : uint32_t {
  timestamp = 8,
  trusted_packet_sequence_id = 10,
  track_event = 11,
  interned_data = 12,
  sequence_flags = 13,
  track_descriptor = 60
};
enum class TrackDescriptor : uint32_t { uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5 };
enum class ProcessDescriptor : uint32_t { pid = 1, process_name = 6 };
enum class ThreadDescriptor : uint32_t { pid = 1, tid = 2, thread_name = 5 };
enum class TrackEvent : uint32_t {
  category_iids = 3,
  debug_annotations = 4,
  type = 9,
  name_iid = 10,
  track_uuid = 11,
  flow_ids = 47
};
enum class DebugAnnotation : uint32_t { uint_value = 3, string_value = 6, name = 10 };
enum class InternedData : uint32_t { event_categories = 1, event_names = 2 };
enum class InternedText : uint32_t { iid = 1, name = 2 };

constexpr int32_t type_slice_begin = 1;
constexpr int32_t type_slice_end = 2;
constexpr uint32_t seq_incremental_state_cleared = 1;
constexpr uint32_t seq_needs_incremental_state = 2;

void annotate(pbf_builder<TrackEvent>& event, const char* name, const auto& value) {
  if (!value) return;
  pbf_builder<DebugAnnotation> annotation(event, TrackEvent::debug_annotations);
  annotation.add_string(DebugAnnotation::name, name);
  if constexpr (requires { value->data(); }) {
    annotation.add_string(DebugAnnotation::string_value, value->data(), value->size());
  } else {
    annotation.add_uint64(DebugAnnotation::uint_value, *value);
  }
}

uint64_t intern(pbf_builder<InternedData>& data, InternedData table, auto& known, std::string_view text) {
  const auto [entry, is_new] = known.try_emplace(text.data(), known.size() + 1);
  if (is_new) {
    pbf_builder<InternedText> interned(data, table);
    interned.add_uint64(InternedText::iid, entry->second);
    interned.add_string(InternedText::name, text.data(), text.size());
  }
  return entry->second;
}

}  // namespace

template <typename Fill>
void PerfettoWriter::write_packet(Fill fill) {
  const bool is_first = packet_.empty();
  packet_.clear();
  {
    pbf_builder<TraceFile> trace(packet_);
    pbf_builder<TracePacket> packet(trace, TraceFile::packet);
    packet.add_uint32(TracePacket::trusted_packet_sequence_id, 1);
    packet.add_uint32(TracePacket::sequence_flags,
                      is_first ? seq_incremental_state_cleared : seq_needs_incremental_state);
    fill(packet);
  }
  file_.write(packet_);
}

template <typename Fill>
PerfettoWriter::Track PerfettoWriter::describe_track(Fill fill) {
  const Track track = ++last_track_;
  write_packet([&](pbf_builder<TracePacket>& packet) {
    pbf_builder<TrackDescriptor> descriptor(packet, TracePacket::track_descriptor);
    descriptor.add_uint64(TrackDescriptor::uuid, track);
    fill(descriptor, track);
  });
  return track;
}

PerfettoWriter::Track PerfettoWriter::add_process(const std::string& name) {
  return describe_track([&](pbf_builder<TrackDescriptor>& descriptor, Track track) {
    pbf_builder<ProcessDescriptor> process(descriptor, TrackDescriptor::process);
    process.add_uint32(ProcessDescriptor::pid, track);
    process.add_string(ProcessDescriptor::process_name, name);
  });
}

PerfettoWriter::Track PerfettoWriter::add_thread(Track process, const std::string& name) {
  return describe_track([&](pbf_builder<TrackDescriptor>& descriptor, Track track) {
    pbf_builder<ThreadDescriptor> thread(descriptor, TrackDescriptor::thread);
    thread.add_uint32(ThreadDescriptor::pid, process);
    thread.add_uint32(ThreadDescriptor::tid, track);
    thread.add_string(ThreadDescriptor::thread_name, name);
  });
}

PerfettoWriter::Track PerfettoWriter::add_track(Track parent, const std::string& name) {
  return describe_track([&](pbf_builder<TrackDescriptor>& descriptor, Track /*track*/) {
    descriptor.add_uint64(TrackDescriptor::parent_uuid, parent);
    descriptor.add_string(TrackDescriptor::name, name);
  });
}

void PerfettoWriter::begin(Track track, const Slice& slice) {
  write_packet([&](pbf_builder<TracePacket>& packet) {
    packet.add_uint64(TracePacket::timestamp, slice.start_ns);
    // protozero leaves out a message that stays empty.
    pbf_builder<InternedData> data(packet, TracePacket::interned_data);
    const uint64_t name = intern(data, InternedData::event_names, names_, slice.name);
    const uint64_t category = intern(data, InternedData::event_categories, categories_, slice.category);
    data.commit();

    pbf_builder<TrackEvent> event(packet, TracePacket::track_event);
    event.add_enum(TrackEvent::type, type_slice_begin);
    event.add_uint64(TrackEvent::track_uuid, track);
    event.add_uint64(TrackEvent::name_iid, name);
    event.add_uint64(TrackEvent::category_iids, category);
    for (const uint64_t flow : slice.flows) event.add_fixed64(TrackEvent::flow_ids, flow);
    annotate(event, "bytes", slice.bytes);
    annotate(event, "host_memory", slice.host_memory);
    annotate(event, "peer", slice.peer);
  });
}

void PerfettoWriter::end(Track track, int64_t time_ns) {
  write_packet([&](pbf_builder<TracePacket>& packet) {
    packet.add_uint64(TracePacket::timestamp, time_ns);
    pbf_builder<TrackEvent> event(packet, TracePacket::track_event);
    event.add_enum(TrackEvent::type, type_slice_end);
    event.add_uint64(TrackEvent::track_uuid, track);
  });
}

}  // namespace gpuspan::trace
