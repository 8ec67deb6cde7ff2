# frozen_string_literal: true

module Casebook
  # Reports which lines each test runs, or a script up to its crash. It uses TracePoints on the user's
  # files, since Ruby's `Coverage` can have only one user, and that may be the program's SimpleCov.
  class Covering
    MAX_FRAMES = 200

    # One test, or the whole script. A step is a line of the test itself, or of the script's top level.
    Run = Struct.new(:id, :test, :functions, :step, :is_muted, :is_sent, :comparison)
    # `lines` has the step in which each first ran.
    Ran = Struct.new(:name, :is_entry, :lines, :last_step)

    # `watch` is the protocol's `CoverageWatch`.
    def initialize(session, watch)
      @session = session
      @wanted = watch['stories']
      @stories = []
      @runs = {}.compare_by_identity
      @latest = new_run(nil, nil)
      @hooks = [TracePoint.new(:script_compiled) { |trace| compiled(trace.instruction_sequence) unless trace.eval_script }]
      @hooks << TracePoint.new(:raise) { |trace| @stories.each { |one| one.raised(trace.raised_exception) } } if @wanted.any?
      @hooks.each(&:enable)
    end

    # What runs while the test files load belongs to no test.
    def await_tests
      @latest = nil
    end

    # The block runs the test, and gives minitest's result.
    def test(test, id)
      # A test may run others, as those of a plugin for minitest do.
      return yield if @runs[Thread.current]

      begin
        run = @latest = @runs[Thread.current] = new_run(id, test)
        @stories.each(&:reset) if @runs.size == 1
        yield.tap { |result| passed(run) if result.respond_to?(:passed?) && result.passed? }
      ensure
        @runs.delete(Thread.current)
        @latest = nil if @latest.equal?(run)
      end
    end

    def muted
      run = current
      was_muted = run&.is_muted
      run&.is_muted = true
      yield
    ensure
      run&.is_muted = was_muted
    end

    # `error` says that the two sides differ. The test may yet rescue it.
    def compared(error, *sides)
      current&.comparison = [error, sides.map { |side| Values.new.text(side, 'log')[0, Values::TEXT_CHARS] }]
    end

    def crashed(error)
      failed(error) unless current&.id
    end

    def failed(error)
      run = current
      return if !run || run.is_sent

      run.is_sent = true
      frames = @session.faults.origin(error).first(MAX_FRAMES).map do |frame|
        { function: frame.name, file: frame.path, line: frame.line }
      end
      scene = { exception: [Values.type(error), Errors.story(error, is_fatal: true)], failed_test: run.id, frames: frames }
      functions = run.functions.to_a.map { |function, ran| describe(function, ran) }
      compared = run.comparison.last if run.comparison&.first.equal?(error)
      @session.report(covered: { test: run.id, failure: scene, functions: functions, compared: compared })
      # Tests that run side by side share the stories.
      tell_stories if @runs.size <= 1
    end

    def close
      @hooks.each(&:disable)
    end

    private

    def new_run(id, test)
      Run.new(id, test, {}.compare_by_identity, 0, false)
    end

    # A thread that a test has started works for the latest test.
    def current
      @runs[Thread.current] || @latest
    end

    def compiled(root)
      path = root.absolute_path
      return unless path && Frames.user?(path) && @session.here?

      functions = Functions.new(root, path)
      is_main = root.label == '<main>'
      hook(root, :line, :call, :b_call) do |trace, run|
        line = trace.lineno
        if trace.event == :line
          run.functions[functions.top] ||= Ran.new(root.label, true, {}, 0) if is_main
        else
          function = functions.starting(trace.event, line) or next
          (run.functions[function] ||= begun(function, trace, run)).last_step = run.step
          next if trace.event == :b_call
        end
        ran = run.functions[functions.at(line)] or next
        ran.last_step = run.step += 1 if ran.is_entry
        ran.lines[line] ||= run.step
      end
      follow(functions, path)
    end

    def follow(functions, path)
      @wanted.select { |wanted| Real::IDENTICAL.call(wanted['file'], path) }.each do |wanted|
        functions.methods_at(wanted['first_line']).each do |function|
          story = Story.new(function, wanted['key_line'])
          @stories << story
          hook(function.iseq, :call, :line, :return) { |trace, _| story.take(trace) }
        end
      end
    end

    def hook(iseq, *events)
      hook = TracePoint.new(*events) do |trace|
        run = current
        yield trace, run if run && !run.is_sent && !run.is_muted && !@session.resting?
      end
      hook.enable(target: iseq)
      @hooks << hook
    rescue ArgumentError
      nil # It has no code.
    end

    def begun(function, trace, run)
      method = trace.method_id
      is_in_test = run.id && Real::SAME.bind_call(trace.self, run.test)
      Ran.new(function.name(trace), is_in_test && (method == :setup || run.id.end_with?("##{method}")), {}, 0)
    end

    def passed(run)
      return if run.is_sent

      run.is_sent = true
      files = run.functions.to_a.group_by { |function, _| function.path }.map do |path, pairs|
        { file: path, lines: pairs.flat_map { |_, ran| ran.lines.to_a } }
      end
      @session.report(covered: { test: run.id, functions: files })
    end

    def describe(function, ran)
      { file: function.path, function: ran.name, first_line: function.iseq.first_lineno, code_lines: function.lines,
        lines: ran.lines.to_a, last_step: ran.last_step, is_entry: ran.is_entry }
    end

    def tell_stories
      return if @has_told

      @has_told = true
      @stories.each.with_index(1) { |story, number| story.messages(number).each { |one| @session.report(**one) } }
    end
  end
end
