# frozen_string_literal: true

module Casebook
  # Stops on exceptions. Ruby knows that one is uncaught only when the stack has unwound, so the
  # frames of the latest are kept from when they were raised.
  class Faults
    REMEMBERED = 32

    def initialize(session, mode)
      @session = session
      @mode = mode
      @raised = {}.compare_by_identity
      @watches = {}
      @hook = TracePoint.new(:raise) { |trace| raised(trace.raised_exception) }
      @hook.enable unless mode == 'none'
    end

    def uncaught(error)
      return if !@hook.enabled? || !@session.here? || exit?(error) || error.equal?(@reported)

      @reported = error
      frames = @raised[error] || Frames.from_backtrace(error.backtrace_locations)
      # A main script that does not parse has nothing to look at.
      return if frames.empty?

      @session.note("Ruby kept no variables for this #{error.class}; set a breakpoint before it") unless @raised[error]
      stop(error, frames)
    end

    def close
      [@hook, *@watches.values].each(&:disable)
      @raised.clear
    end

    private

    def exit?(error)
      !error || SystemExit === error || SignalException === error
    end

    def raised(error)
      return if exit?(error) || SystemStackError === error || @raised.key?(error)
      return if !@session.here? || @session.resting? || @session.own?(Thread.current)

      frames = @raised[error] = Frames.capture
      @raised.shift if @raised.size > REMEMBERED
      return if @mode != 'all' || StopIteration === error || frames.empty?

      Frames.user?(frames.first.path) ? stop(error, frames, true) : await_rescue(error, frames)
    end

    # What a library raises is of interest only if it gets as far as the user's code.
    def await_rescue(error, frames)
      thread = Thread.current
      @watches.delete(thread)&.disable
      @watches[thread] = TracePoint.new(:line) do |trace|
        next unless Frames.user?(trace.path)

        @watches.delete(thread)&.disable
        stop(error, frames) if error.equal?($!)
      end
      @watches[thread].enable(target_thread: thread)
    end

    def stop(error, frames, is_live = false)
      stop = { reason: 'exception', text: error.class.to_s, description: Values.message(error) }
      @session.rest(frames, stop, { '(exception)' => error }, is_live: is_live)
    end
  end
end
