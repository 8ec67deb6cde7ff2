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
      @is_waiting_for_test = false
      release_on_collection unless mode == 'none'
    end

    # What is raised and rescued while the test files load is not the test's.
    attr_writer :is_waiting_for_test

    def uncaught(error)
      return if !@hook.enabled? || !@session.here? || exit?(error) || error.equal?(@reported)

      @reported = error
      frames = @raised[error]&.last || Frames.from_backtrace(error.backtrace_locations)
      # A main script that does not parse has nothing to look at.
      return if frames.empty?

      @session.note("Ruby kept no variables for this #{Values.type(error)}; set a breakpoint before it") unless @raised[error]
      stop(error, frames, is_fatal: true)
    end

    def close
      [@hook, *@collections, *@watches.values].each(&:disable)
      @raised.clear
    end

    private

    # The frames of a rescued error would keep its locals alive through a collection that the program
    # asks for, as a test of a weak reference or a finalizer does.
    def release_on_collection
      @collections = [GC.method(:start), ObjectSpace.method(:garbage_collect)].filter_map do |method|
        TracePoint.new(:call) { release($!) }.tap { |hook| hook.enable(target: method) }
      rescue ArgumentError
        nil # The method is native in this Ruby.
      end
    end

    def release(pending)
      live = pending ? [pending, *Errors.causes(pending).first(REMEMBERED)] : []
      @raised.delete_if do |error, (thread, _)|
        (thread == Thread.current || !thread.alive?) && live.none? { |one| Real::SAME.bind_call(one, error) }
      end
    end

    def exit?(error)
      !error || SystemExit === error || SignalException === error
    end

    def raised(error)
      return if exit?(error) || SystemStackError === error || @raised.key?(error)
      return if !@session.here? || @session.resting? || @session.own?(Thread.current)

      frames = Frames.capture
      @raised[error] = [Thread.current, frames]
      @raised.shift if @raised.size > REMEMBERED
      return if @mode != 'all' || @is_waiting_for_test || StopIteration === error || frames.empty?

      Frames.user?(frames.first.path) ? stop(error, frames, is_live: true) : await_rescue(error, frames)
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

    def stop(error, frames, is_live: false, is_fatal: false)
      stop = { reason: 'exception', text: Values.type(error), description: Errors.story(error, is_fatal: is_fatal) }
      @session.rest(frames, stop, { '(exception)' => error }, is_live: is_live)
    end
  end
end
