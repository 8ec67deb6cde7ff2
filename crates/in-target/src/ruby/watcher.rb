# frozen_string_literal: true

module Casebook
  # Stands in for a `Session` in a process that is only watched. It has no thread, and never stops the program.
  class Watcher
    include Reporting

    MAX_FRAMES = 200

    # The protocol's `Frame`.
    def self.place(frame)
      { function: frame.name, file: frame.path, line: frame.line }
    end

    # `watch` is the protocol's `Watch`.
    def initialize(channel, watch)
      @wire = channel
      @pid = Real::PID.call
      @tests = {}
      Session.current = self
      @breakpoints = Breakpoints.new(self, channel)
      if watch.dig('calls', 'is_tree')
        report(gap: 'a Ruby process has no tree of calls; give a `function`')
        watch = watch.merge('calls' => nil)
      end
      observe(watch, 'uncaught')
      @hits = Hits.new(self, channel, watch).tap { |hits| hits.place(@breakpoints) } if watch['hits']
      @breakpoints.set_functions([{ 'name' => watch['calls']['function'] }]) if @tracing
      channel.loaded($LOADED_FEATURES)
      expect_more
      Real::TRAP.call('USR2') { show_threads }
    end

    # A forked child connects when it first has something to say. False if the run is over by then.
    def here?
      follow_fork if @pid != Real::PID.call
      !@is_orphan
    end

    def resting?
      false
    end

    def own?(_thread)
      false
    end

    def land(_trace)
      false
    end

    # A `debugger` in the source is no stop.
    def rest(*); end

    def hit(ids, trace, line: nil)
      @hits&.take(ids, trace, line) if ids.any? && here?
    end

    def raised(frames, stop, _error, test, **)
      report(raised: scene(frames).merge(exception: stop.values_at(:text, :description), failed_test: test))
    end

    def finish(error)
      @faults.uncaught(error)
      flush
    end

    # The protocol's `Scene`. `line` is where the innermost frame is said to be.
    def scene(frames, thread = Thread.current, line: nil)
      frames.first&.shown_line = line
      binding = (frames.find { |frame| Frames.user?(frame.path) } || frames.first)&.binding
      number = (Thread.list.index(thread) || 0) + 1
      { thread: number, thread_name: thread.name || (thread == Thread.main ? 'main' : "thread #{number}"),
        frames: frames.first(MAX_FRAMES).map { |frame| Watcher.place(frame) },
        locals: binding ? Recording.values(binding, []) : [], are_locals_unknown: !binding }
    end

    private

    def follow_fork
      @pid = Real::PID.call
      socket, = Hook.connect
      @is_orphan = !socket
      return unless socket

      @wire.reopen(socket)
      [@hits, @tracing].compact.each(&:start_over)
      expect_more
    end

    # casebook asks this just before it ends the run.
    def show_threads
      flush
      scenes = Thread.list.map do |thread|
        scene(thread == Thread.current ? Frames.capture : Frames.from_backtrace(thread.backtrace_locations), thread)
      end
      report(threads: scenes)
    end
  end
end
