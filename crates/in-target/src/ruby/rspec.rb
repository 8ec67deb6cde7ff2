# frozen_string_literal: true

module Casebook
  # Reports RSpec's examples, and keeps to those that are selected.
  module RSpecReporter
    NONE_RAN = 'no test ran; give a file of specs, and as NAME part of the full description of an ' \
               'example that is not skipped'
    EVENTS = %i[example_started example_passed example_failed example_pending close].freeze

    # Stops at the first failure, before the example's `after` hooks.
    module WatchedExample
      def run(instance, *)
        covering = Session.current&.covering or return super

        result = nil
        covering.test(instance, RSpecReporter.id_of(self)) { (result = super) && execution_result.status == :passed }
        result
      end

      def set_exception(*)
        super.tap { Testing.failed(RSpecReporter.first_of(exception), RSpecReporter.id_of(self)) if exception }
      end

      # What `:aggregate_failures` has collected.
      def set_aggregate_failures_exception(*)
        super.tap { Testing.failed(RSpecReporter.first_of(exception), RSpecReporter.id_of(self)) if exception }
      end
    end

    # Under `aggregate_failures`, a failure is not raised where it happens.
    module WatchedAggregator
      def call(failure, *)
        (@casebook_kept ||= []) << Session.current&.faults&.keep(failure)
        super
      end
    end

    # A file that does not load, or a hook of the whole suite that fails.
    module WatchedReporter
      def notify_non_example_exception(error, context)
        file = context[/while loading (.+?\.rb)\./, 1]
        Testing.finished(file ? Testing.shown(File.expand_path(file)) : '(suite)', 'failed', nil, error)
        Testing.failed(error)
        super
      end
    end

    # RSpec gives it the examples of one group at a time.
    module Selection
      def prune(*)
        super.select { |example| RSpecReporter.selected?(example) }
      end
    end

    # The reporter is made only once the options have been read.
    module ReportedRun
      def run_specs(*)
        @configuration.reporter.register_listener(RSpecReporter, *EVENTS)
        super
      end

      def setup(*)
        Testing.begun('rspec')
        Testing.await
        super
      end
    end

    @name = nil
    @ids = {}.compare_by_identity

    class << self
      # Part of the descriptions of the examples to run.
      attr_writer :name

      def install
        @folder = Real::PWD.call
        ::RSpec::Core::Example.prepend(WatchedExample)
        { 'Core::Reporter' => WatchedReporter, 'Core::FilterManager' => Selection, 'Core::Runner' => ReportedRun,
          'Expectations::FailureAggregator' => WatchedAggregator }.each do |name, ours|
          Testing.once_defined("RSpec::#{name}") { |theirs| theirs.prepend(ours) }
        end
      end

      # `FILE::DESCRIPTION`. One with no words of its own gets them only by running, so it has its line.
      def id_of(example)
        @ids[example] ||= begin
          data = example.metadata
          file = Testing.shown(File.expand_path(data[:rerun_file_path], @folder))
          unnamed = "#{example.example_group.metadata[:full_description]} (line #{data[:line_number]})"
          "#{file}::#{data[:description_args].empty? ? unnamed : data[:full_description]}"
        end
      end

      # A whole description stands for that example alone.
      def selected?(example)
        return Testing.only.include?(id_of(example)) if Testing.only
        return true unless @name

        @is_whole = ::RSpec.world.all_examples.any? { |one| name_of(one) == @name } unless defined?(@is_whole)
        @is_whole ? name_of(example) == @name : name_of(example).include?(@name)
      end

      def first_of(error)
        ::RSpec::Core::MultipleExceptionError::InterfaceTag === error ? first_of(error.all_exceptions.first) : error
      end

      def example_started(news)
        Testing.started(id_of(news.example))
      end

      def example_passed(news)
        finished(news.example, 'passed')
      end

      def example_pending(news)
        finished(news.example, 'skipped')
      end

      def example_failed(news)
        finished(news.example, 'failed', first_of(news.example.exception))
      end

      # casebook shows this only if no test has passed or failed.
      def close(_news)
        Session.current&.report(test: { none_ran: NONE_RAN })
      end

      private

      def name_of(example)
        id_of(example).split('::', 2).last
      end

      def finished(example, outcome, error = nil)
        Testing.finished(id_of(example), outcome, example.execution_result.run_time, error)
      end
    end
  end
end
