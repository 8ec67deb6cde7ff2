# frozen_string_literal: true

module Casebook
  # Stops on exceptions. Ruby knows that one is uncaught only when the stack has unwound, so the
  # frames of the latest are kept from when they were raised.
  class Faults
    REMEMBERED = 32
    LOCATIONS = Exception.instance_method(:backtrace_locations)

    Raised = Struct.new(:error, :thread, :frames)

    def initialize(session, mode)
      @session = session
      @mode = mode
      # By number. Each is owned by its exception, and goes when that does.
      @raised = ObjectSpace::WeakMap.new
      @count = 0
      @watches = {}
      @hook = TracePoint.new(:raise) { |trace| raised(trace.raised_exception) }
      @hook.enable unless mode == 'none'
      @is_waiting_for_test = false
      release_on_collection unless mode == 'none'
    end

    # What is raised and rescued while the test files load is not the test's.
    attr_writer :is_waiting_for_test

    def uncaught(error, test = nil)
      return if !@hook.enabled? || !@session.here? || exit?(error) || error.equal?(@reported)

      @reported = error
      frames = origin(error)
      # A main script that does not parse has nothing to look at.
      return if frames.empty?

      @session.note("Ruby kept no variables for this #{Values.type(error)}; set a breakpoint before it") unless frames_of(error)
      @session.covering&.crashed(error)
      stop(error, frames, test: test, is_fatal: true)
    end

    # The stack where it was raised.
    def origin(error)
      frames_of(error) || Frames.from_backtrace(error.backtrace_locations)
    end

    # For a failure that is collected instead of raised. Its frames last as long as the result does.
    def keep(error)
      remember(error, Frames.capture) if @hook.enabled? && !frames_of(error)
      @unowned
    end

    def close
      [@hook, *@collections, *@watches.values].each(&:disable)
      latest.each { |one| forget(one) }
    end

    private

    def latest
      (@count - REMEMBERED + 1..@count).filter_map { |number| @raised[number] }
    end

    def frames_of(error)
      latest.find { |one| Real::SAME.bind_call(one.error, error) }&.frames
    end

    # A field of the exception would show in its `inspect` and break Marshal. Its list of locations
    # lives just as long, and is in neither. One that was given a backtrace has no such list.
    def remember(error, frames)
      raised = @raised[@count += 1] = Raised.new(error, Thread.current, frames)
      @raised[@count - REMEMBERED]&.then { |old| forget(old) }
      owner = LOCATIONS.bind_call(error)
      owner && !owner.frozen? ? owner.instance_variable_set(:@casebook, raised) : @unowned = raised
    end

    def forget(raised)
      raised.error = raised.thread = raised.frames = nil
    end

    # A rescued error that the program still holds would keep its locals alive through a collection
    # that the program asks for, as a test of a weak reference or a finalizer does.
    def release_on_collection
      @collections = [GC.method(:start), ObjectSpace.method(:garbage_collect)].filter_map do |method|
        TracePoint.new(:call) { release($!) }.tap { |hook| hook.enable(target: method) }
      rescue ArgumentError
        nil # The method is native in this Ruby.
      end
    end

    def release(pending)
      live = pending ? [pending, *Errors.causes(pending).first(REMEMBERED)] : []
      latest.each do |raised|
        next if raised.thread != Thread.current && raised.thread&.alive?

        forget(raised) if live.none? { |one| Real::SAME.bind_call(one, raised.error) }
      end
    end

    def exit?(error)
      !error || SystemExit === error || SignalException === error
    end

    def raised(error)
      return if exit?(error) || SystemStackError === error || frames_of(error)
      return if !@session.here? || @session.resting? || @session.own?(Thread.current)

      frames = Frames.capture
      remember(error, frames)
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

    def stop(error, frames, test: nil, is_live: false, is_fatal: false)
      stop = { reason: 'exception', text: Values.type(error), description: Errors.story(error, is_fatal: is_fatal) }
      @session.raised(frames, stop, error, test, is_live: is_live)
    end
  end
end
