# frozen_string_literal: true

module Casebook
  # One step of one thread. It stays out of libraries unless it began in one.
  class Step
    attr_reader :thread

    # The block is called on arrival, with the frames and the event.
    def initialize(motion, thread, origin, &arrive)
      @motion = motion
      @thread = thread
      @depth = origin.depth
      @path = origin.location.path
      @iseq = origin.iseq
      @in_library = !Frames.user?(origin.path)
      @inner = motion == 'next' ? inner_lines(origin) : []
      @hook = TracePoint.new(:line, :return, :b_return) do |trace|
        next unless visible?(trace.path)

        # The hook's own frames count too, and their number depends on the version.
        @excess ||= DEBUGGER__.frame_depth - Frames.capture.first.depth
        frames = landing(trace, DEBUGGER__.frame_depth - @excess)
        arrive.call(frames, trace) if frames
      end
      @hook.enable(target_thread: thread)
    end

    # Whether the step ends where it began, at a line that has yet to run.
    def stays?
      @motion != 'stepOut'
    end

    def cancel
      @hook.disable
    end

    private

    def visible?(path)
      @in_library ? !Frames.hidden?(path) : Frames.user?(path)
    end

    def landing(trace, depth)
      if trace.event == :line
        is_there = @motion == 'stepIn' || depth < @depth ||
                   (@motion == 'next' && (depth == @depth || (trace.path == @path && @inner.include?(trace.lineno))))
        frames = Frames.capture if is_there
        return frames && !passes?(frames.first, trace.lineno) && frames
      end
      return if depth > @depth || (trace.event == :b_return && @motion != 'stepOut')

      # Ruby has no event for being back in the caller, so the returning frame is left out.
      callers = Frames.capture.drop(1)
      return callers if callers.any? && visible?(callers.first.path)

      @motion = 'stepIn'
      nil
    end

    # A block on one line is passed whole, unless the step began in it.
    def passes?(frame, line)
      @motion == 'next' && !frame.iseq.equal?(@iseq) && Statements.one_line_block?(frame.iseq, line)
    end

    # Lines of the same method that run in deeper frames: `rescue` clauses, and the blocks of the
    # current statement, which are Ruby's loops.
    def inner_lines(origin)
      line = origin.location.lineno
      following = Frames.lines(origin.iseq).select { |one| one > line }.min || Float::INFINITY
      lines = []
      origin.iseq.each_child do |child|
        is_loop = child.label.start_with?('block ') && (line...following).cover?(child.first_lineno)
        lines.concat(Frames.lines(child)) if is_loop || child.label.start_with?('rescue in', 'ensure in')
      end
      lines - [line]
    end
  end
end
